// Adds a bias, which has 16 bits behind its point, in whole counts that are evenly spread.
module bitspike_spread #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 4,
    parameter integer OUT_BITS = 5,  // more than IN_BITS
    parameter integer CYCLE_BITS = 8
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    input [LANES*(OUT_BITS+16)-1:0] bias,
    input [CYCLE_BITS-1:0] cycle,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  reg [LANES*OUT_BITS-1:0] sums;
  reg [CYCLE_BITS+15:0] so_far;
  reg [OUT_BITS+15:0] own;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      own = bias[i*(OUT_BITS+16)+:OUT_BITS+16];
      so_far = own[15:0] * cycle;
      own = own + {{(OUT_BITS - IN_BITS) {in_data[(i+1)*IN_BITS-1]}}, in_data[i*IN_BITS+:IN_BITS],
          so_far[15:0]};
      sums[i*OUT_BITS+:OUT_BITS] = own[OUT_BITS+15:16];
    end

  bitspike_register #(.WIDTH(LANES * OUT_BITS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sums), .out_valid(out_valid),
      .out_data(out_data));

  wire unused = &{1'b0, so_far};
endmodule
