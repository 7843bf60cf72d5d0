// Each sum over the divisor, rounded half to even.
module bitspike_mean #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 10,
    parameter integer OUT_BITS = 8
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    input [IN_BITS-1:0] divisor,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  reg [LANES*OUT_BITS-1:0] means;
  reg [IN_BITS-1:0] sum, size, whole, rest;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      sum   = in_data[i*IN_BITS+:IN_BITS];
      size  = sum[IN_BITS-1] ? -sum : sum;
      whole = size / divisor;
      rest  = size % divisor;
      if ({rest, whole[0]} > {1'b0, divisor}) whole = whole + 1'b1;
      means[i*OUT_BITS+:OUT_BITS] = sum[IN_BITS-1] ? -whole[OUT_BITS-1:0] : whole[OUT_BITS-1:0];
    end

  bitspike_register #(.WIDTH(LANES * OUT_BITS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(means), .out_valid(out_valid),
      .out_data(out_data));
endmodule
