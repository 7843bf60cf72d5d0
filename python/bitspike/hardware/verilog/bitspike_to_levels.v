// Each float32 times 2^POWER as a level, held within LOW to HIGH. ROUNDING is 0 for half to even, 1
// for half up, 2 for down and 3 for up: of the signed value, or else BY_MAGNITUDE.
module bitspike_to_levels #(
    parameter integer LANES = 1,
    parameter integer OUT_BITS = 8,
    parameter integer POWER = 0,
    parameter integer ROUNDING = 0,
    parameter integer BY_MAGNITUDE = 0,
    parameter [OUT_BITS-1:0] LOW = 0,
    parameter [OUT_BITS-1:0] HIGH = 1
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*32-1:0] in_data,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  // From the exponent TOP on, a value is beyond both bounds.
  localparam integer BITS = OUT_BITS + 25, TOP = 126 + OUT_BITS - POWER;

  reg [LANES*(OUT_BITS+2)-1:0] levels;
  reg [31:0] value;
  reg [BITS-1:0] highest, shifted;
  reg [OUT_BITS+1:0] whole;
  reg [9:0] lower;
  reg half, more, upwards;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      value = in_data[32*i+:32];
      lower = TOP[9:0] - {2'b0, value[30:23]};
      if (lower[9]) lower = 0;
      highest = {|value[30:23], value[22:0], {(OUT_BITS + 1) {1'b0}}};
      shifted = highest >> lower;
      whole = {2'b0, shifted[BITS-1:25]};
      half = shifted[24];
      more = |shifted[23:0] || |(highest & ~({BITS{1'b1}} << lower));
      upwards = BY_MAGNITUDE != 0 || !value[31];
      if (ROUNDING == 0 ? half && (more || whole[0]) :
          ROUNDING == 1 ? half && (more || upwards) : (half || more) && upwards == (ROUNDING == 3))
        whole = whole + 1'b1;
      levels[i*(OUT_BITS+2)+:OUT_BITS+2] = value[31] ? -whole : whole;
    end

  bitspike_clip #(
      .LANES(LANES), .IN_BITS(OUT_BITS + 2), .OUT_BITS(OUT_BITS), .LOW(LOW), .HIGH(HIGH)
  ) clip (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(levels), .out_valid(out_valid),
      .out_data(out_data));
endmodule
