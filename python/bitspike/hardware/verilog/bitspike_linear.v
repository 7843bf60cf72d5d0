// For each lane: its TERMS elements, each times its factor, plus an offset. The result fits.
module bitspike_linear #(
    parameter integer LANES = 1,
    parameter integer TERMS = 1,
    parameter integer IN_BITS = 8,
    parameter integer OUT_BITS = 9  // more than IN_BITS
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*TERMS*IN_BITS-1:0] in_data,
    input [TERMS*OUT_BITS-1:0] factors,
    input [OUT_BITS-1:0] offset,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  reg [LANES*OUT_BITS-1:0] sums;
  reg signed [OUT_BITS-1:0] sum, factor, size, product;
  integer i, k;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      sum = offset;
      for (k = 0; k < TERMS; k = k + 1) begin
        // A constant with few ones in its magnitude then takes few adders.
        factor = factors[k*OUT_BITS+:OUT_BITS];
        size = factor < 0 ? -factor : factor;
        product = $signed(in_data[(i*TERMS+k)*IN_BITS+:IN_BITS]) * size;
        sum = factor < 0 ? sum - product : sum + product;
      end
      sums[i*OUT_BITS+:OUT_BITS] = sum;
    end

  bitspike_register #(.WIDTH(LANES * OUT_BITS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sums), .out_valid(out_valid),
      .out_data(out_data));
endmodule
