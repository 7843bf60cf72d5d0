// Each float32 element over a whole number.
module bitspike_real_divide #(
    parameter integer LANES = 1,
    parameter integer DIVISOR_BITS = 4
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*32-1:0] in_data,
    input [DIVISOR_BITS-1:0] divisor,
    output out_valid,
    output [LANES*32-1:0] out_data
);
  localparam integer BITS = DIVISOR_BITS + 26;

  wire [BITS-1:0] wide_divisor = {26'd0, divisor};
  wire [LANES*32-1:0] quotients;
  genvar i;
  generate
    for (i = 0; i < LANES; i = i + 1) begin : lane
      wire [7:0] biased = in_data[32*i+23+:8];
      wire [BITS-1:0] dividend = {|biased, in_data[32*i+:23], {(DIVISOR_BITS + 2) {1'b0}}};
      bitspike_real_round #(.BITS(BITS + 1)) round (
          .negative(in_data[32*i+31]),
          .magnitude({dividend / wide_divisor, |(dividend % wide_divisor)}),
          .exponent(|biased ? {2'b0, biased} : 10'd1), .rounded(quotients[32*i+:32]));
    end
  endgenerate

  bitspike_register #(.WIDTH(LANES * 32)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(quotients), .out_valid(out_valid),
      .out_data(out_data));
endmodule
