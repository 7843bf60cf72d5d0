// State machines. What one holds, plus its input, is an index from 0 to LAST into the table of
// FILE. The entry there is what it then holds, above the RAILS that it sends.
module bitspike_machines #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 2,
    parameter integer RAILS = 1,
    parameter integer BITS = 4,
    parameter integer FIRST = 0,
    parameter integer LAST = 15,
    parameter FILE = "",
    parameter integer DEPTH = 1,
    parameter integer LENGTH = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    output out_valid,
    output [LANES*RAILS-1:0] out_data
);
  localparam integer SUM_BITS = (IN_BITS > BITS ? IN_BITS : BITS) + 2;

  wire [LANES*BITS-1:0] held, next;
  wire first, unused_last;
  reg [LANES*BITS-1:0] indices;
  reg [SUM_BITS-1:0] sum;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      sum = {{(SUM_BITS - BITS) {1'b0}}, first ? FIRST[BITS-1:0] : held[i*BITS+:BITS]} +
          {{(SUM_BITS - IN_BITS) {in_data[(i+1)*IN_BITS-1]}}, in_data[i*IN_BITS+:IN_BITS]};
      if (sum[SUM_BITS-1]) sum = 0;
      indices[i*BITS+:BITS] =
          sum > {{(SUM_BITS - BITS) {1'b0}}, LAST[BITS-1:0]} ? LAST[BITS-1:0] : sum[BITS-1:0];
    end

  wire [LANES*(BITS+RAILS)-1:0] entries;
  wire [LANES*RAILS-1:0] sent;
  bitspike_table #(.COUNT(LANES), .INDEX_BITS(BITS), .BITS(BITS + RAILS), .FILE(FILE)) moves (
      .indices(indices), .entries(entries));
  bitspike_field #(.COUNT(LANES), .IN_BITS(BITS + RAILS), .BITS(RAILS)) outputs (
      .words(entries), .fields(sent));
  bitspike_field #(.COUNT(LANES), .IN_BITS(BITS + RAILS), .LOW(RAILS), .BITS(BITS)) states (
      .words(entries), .fields(next));

  bitspike_state #(.WIDTH(LANES * BITS), .DEPTH(DEPTH), .STEPS(LENGTH)) state (
      .clk(clk), .rst(rst), .advance(in_valid), .next(next), .held(held), .first_step(first),
      .last_step(unused_last));
  bitspike_register #(.WIDTH(LANES * RAILS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sent), .out_valid(out_valid),
      .out_data(out_data));
endmodule
