// Each element times a factor, plus a term, in float32. With ONLY_NEGATIVE it is a leaky ReLU.
module bitspike_real_linear #(
    parameter integer LANES = 1,
    parameter integer MULTIPLIES = 1,
    parameter integer ONLY_NEGATIVE = 0
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*32-1:0] in_data,
    input [LANES*32-1:0] factor,
    input [LANES*32-1:0] term,
    output out_valid,
    output [LANES*32-1:0] out_data
);
  wire [LANES*32-1:0] sums;
  bitspike_real_fma #(.MULTIPLIES(MULTIPLIES)) lanes[LANES-1:0] (
      .a(in_data), .b(factor), .c(term), .result(sums));

  reg [LANES*32-1:0] chosen;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1)
      chosen[32*i+:32] =
          ONLY_NEGATIVE != 0 && !in_data[32*i+31] ? in_data[32*i+:32] : sums[32*i+:32];

  bitspike_register #(.WIDTH(LANES * 32)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(chosen), .out_valid(out_valid),
      .out_data(out_data));
endmodule
