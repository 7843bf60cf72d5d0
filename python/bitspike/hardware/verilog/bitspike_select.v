// The decoder that a layer's MUXs share: it passes the rails of input `selected` in each GROUP. A
// group that is larger than the INPUTS takes SPAN passes.
module bitspike_select #(
    parameter integer INPUTS = 2,
    parameter integer GROUP = 2,
    parameter integer SPAN = 1,
    parameter integer BITS = 1
) (
    input clk,
    input rst,
    input next_pass,
    input [BITS-1:0] selected,
    input [2*INPUTS-1:0] rails,
    output reg [2*INPUTS-1:0] passed
);
  wire [BITS-1:0] first;
  wire unused_last;
  bitspike_counter #(.COUNT(SPAN), .STEP(INPUTS), .BITS(BITS)) passes (
      .clk(clk), .rst(rst), .advance(next_pass), .value(first), .last(unused_last));

  wire [BITS:0] own = {1'b0, selected} - {1'b0, first};
  integer i, place;
  always @*
    for (i = 0; i < 2 * INPUTS; i = i + 1) begin
      place = i % INPUTS % GROUP;
      passed[i] = rails[i] && {{(31 - BITS) {1'b0}}, own} == place;
    end
endmodule
