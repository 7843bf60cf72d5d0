// Each signed integer times 2^POWER, as the nearest float32.
module bitspike_to_reals #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 16,
    parameter integer POWER = 0
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    output out_valid,
    output [LANES*32-1:0] out_data
);
  localparam integer BELOW = IN_BITS > 25 ? 1 : 26 - IN_BITS, TOP = 126 + IN_BITS + POWER;

  wire [LANES*32-1:0] reals;
  genvar i;
  generate
    for (i = 0; i < LANES; i = i + 1) begin : lane
      wire [IN_BITS-1:0] value = in_data[i*IN_BITS+:IN_BITS];
      bitspike_real_round #(.BITS(IN_BITS + BELOW)) round (
          .negative(value[IN_BITS-1]),
          .magnitude({value[IN_BITS-1] ? -value : value, {BELOW{1'b0}}}),
          .exponent(TOP[9:0]), .rounded(reals[32*i+:32]));
    end
  endgenerate

  bitspike_register #(.WIDTH(LANES * 32)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(reals), .out_valid(out_valid),
      .out_data(out_data));
endmodule
