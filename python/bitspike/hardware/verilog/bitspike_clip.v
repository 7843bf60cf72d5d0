// ReLU, and the clipping of levels: each element is held within LOW to HIGH.
module bitspike_clip #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 9,
    parameter integer OUT_BITS = 8,
    parameter [OUT_BITS-1:0] LOW = 0,
    parameter [OUT_BITS-1:0] HIGH = 1
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  wire [LANES*OUT_BITS-1:0] held;
  bitspike_saturate #(
      .IN_BITS(IN_BITS), .OUT_BITS(OUT_BITS), .LOW(LOW), .HIGH(HIGH)
  ) lanes[LANES-1:0] (
      .value(in_data), .held(held));
  bitspike_register #(.WIDTH(LANES * OUT_BITS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(held), .out_valid(out_valid),
      .out_data(out_data));
endmodule
