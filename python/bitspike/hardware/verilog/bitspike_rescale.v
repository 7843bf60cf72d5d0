// Requantisation, in two clocks: (element * multiplier + bias) / 2^shift, rounded and clipped.
module bitspike_rescale #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 8,
    parameter integer MULTIPLIER_BITS = 8,
    parameter integer SUM_BITS = 17,
    parameter integer OUT_BITS = 8,
    parameter integer FLOORS = 0,
    parameter [OUT_BITS-1:0] LOW = 0,
    parameter [OUT_BITS-1:0] HIGH = 1
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    input [LANES*MULTIPLIER_BITS-1:0] multiplier,  // unsigned
    input [LANES*SUM_BITS-1:0] bias,
    input [LANES*7-1:0] shift,  // a clock later, with `summed`
    output summed,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  reg [LANES*SUM_BITS-1:0] exact;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1)
      exact[i*SUM_BITS+:SUM_BITS] = $signed(bias[i*SUM_BITS+:SUM_BITS]) +
          $signed(in_data[i*IN_BITS+:IN_BITS]) *
          $signed({1'b0, multiplier[i*MULTIPLIER_BITS+:MULTIPLIER_BITS]});

  wire [LANES*SUM_BITS-1:0] sums, rounded;
  bitspike_register #(.WIDTH(LANES * SUM_BITS)) multiplied (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(exact), .out_valid(summed),
      .out_data(sums));
  bitspike_round #(.BITS(SUM_BITS), .FLOORS(FLOORS)) lanes[LANES-1:0] (
      .value(sums), .shift(shift), .rounded(rounded));
  bitspike_clip #(
      .LANES(LANES), .IN_BITS(SUM_BITS), .OUT_BITS(OUT_BITS), .LOW(LOW), .HIGH(HIGH)
  ) clip (
      .clk(clk), .rst(rst), .in_valid(summed), .in_data(rounded), .out_valid(out_valid),
      .out_data(out_data));
endmodule
