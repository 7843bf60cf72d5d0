// a * b + c in float32, rounded once. Unless it MULTIPLIES, b is 1.
module bitspike_real_fma #(
    parameter integer MULTIPLIES = 1
) (
    input  [31:0] a,
    input  [31:0] b,
    input  [31:0] c,
    output [31:0] result
);
  // From the top: a carry, c at its highest, two bits, the product, and three bits more.
  localparam integer PRODUCT_BITS = MULTIPLIES != 0 ? 48 : 24, BITS = PRODUCT_BITS + 30;

  function [23:0] mantissa(input [30:0] value);
    mantissa = {|value[30:23], value[22:0]};
  endfunction

  function [9:0] exponent(input [7:0] biased);
    exponent = {2'b0, biased[7:1], biased[0] || biased == 0};
  endfunction

  wire [47:0] product =
      MULTIPLIES != 0 ? mantissa(a[30:0]) * mantissa(b[30:0]) : {24'd0, mantissa(a[30:0])};
  wire product_negative = a[31] ^ (MULTIPLIES != 0 && b[31]);
  // The exponent that c would have if it stood at its highest beside the product.
  wire [9:0] beside =
      exponent(a[30:23]) + (MULTIPLIES != 0 ? exponent(b[30:23]) - 10'd100 : 10'd26);
  wire [9:0] lower = beside - exponent(c[30:23]);
  // Further below, all that counts of the product is that it is not zero.
  wire c_leads = lower[9] || product == 0;

  wire [BITS-1:0] highest = {1'b0, mantissa(c[30:0]), {(PRODUCT_BITS + 5) {1'b0}}};
  wire [6:0] shift = c_leads ? 0 : |lower[8:7] ? 7'd127 : lower[6:0];
  wire loses = |(highest & ~({BITS{1'b1}} << shift));
  wire [BITS-1:0] addend = highest >> shift | {{(BITS - 1) {1'b0}}, loses};
  wire [BITS-1:0] other = {27'd0, product[PRODUCT_BITS-1:0], 3'd0};

  wire subtracts = product_negative != c[31];
  wire [BITS-1:0] sum = subtracts ? addend - other : addend + other;
  wire turns = subtracts && sum[BITS-1];
  bitspike_real_round #(.BITS(BITS)) round (
      .negative(c[31] ^ turns), .magnitude(turns ? -sum : sum),
      .exponent((c_leads ? exponent(c[30:23]) : beside) + 1'b1), .rounded(result));
endmodule
