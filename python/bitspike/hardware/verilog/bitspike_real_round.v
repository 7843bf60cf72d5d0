// The float32 nearest to a magnitude, whose top bit would have this biased exponent. That is at
// least 1, and the result does not overflow.
module bitspike_real_round #(
    parameter integer BITS = 32  // at least 26
) (
    input negative,
    input [BITS-1:0] magnitude,
    input [9:0] exponent,
    output reg [31:0] rounded
);
  reg [BITS-1:0] shifted;
  reg [9:0] left;
  integer k;
  always @* begin
    shifted = magnitude;
    left = exponent;
    for (k = $clog2(BITS) - 1; k >= 0; k = k - 1)
      if (shifted >> BITS - (1 << k) == 0 && left > 10'd1 << k) begin
        shifted = shifted << (1 << k);
        left = left - (10'd1 << k);
      end
    rounded = {negative, shifted[BITS-1] ? left[7:0] : 8'd0, shifted[BITS-2-:23]};
    if (shifted[BITS-25] && (shifted[BITS-24] || |shifted[BITS-26:0]))
      rounded[30:0] = rounded[30:0] + 1'b1;
  end
endmodule
