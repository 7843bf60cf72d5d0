// One filter's comparators and gates: this cycle's products, the positive ones below any negative.
//
// A weight has its sign on top. With one of RAILS, bit 2x + w of GATE is the product of the bits x
// and w. There are NUMBERS for each of two VARIANTS or of one: the variant is the weight's sign, or
// under the CONDITIONAL multiplier the input's rail.
module bitspike_multipliers #(
    parameter integer INPUTS = 1,
    parameter integer BITS = 8,
    parameter integer RAILS = 2,
    parameter [3:0] GATE = 4'b1000,
    parameter integer NUMBERS = 1,
    parameter integer VARIANTS = 1,
    parameter integer CONDITIONAL = 0
) (
    input [2*INPUTS-1:0] rails,
    input [INPUTS*(BITS+RAILS)-1:0] weights,
    input [VARIANTS*NUMBERS*BITS-1:0] numbers,
    output reg [RAILS*INPUTS-1:0] products
);
  localparam integer WEIGHT_BITS = BITS + RAILS;

  // The bits of the weights' streams, as each of the inputs' rails meets them.
  reg [INPUTS-1:0] negative, for_first, for_second;
  reg [BITS-1:0] usual, other;
  reg [BITS:0] magnitude;
  integer i;
  always @*
    for (i = 0; i < INPUTS; i = i + 1) begin
      magnitude = weights[i*WEIGHT_BITS+:BITS+1];
      negative[i] = RAILS == 2 && weights[(i+1)*WEIGHT_BITS-1];
      usual = numbers[i%NUMBERS*BITS+:BITS];
      other = numbers[((VARIANTS-1)*NUMBERS+i%NUMBERS)*BITS+:BITS];
      for_first[i] = {1'b0, CONDITIONAL == 0 && negative[i] ? other : usual} < magnitude;
      for_second[i] = CONDITIONAL == 0 ? for_first[i] : {1'b0, other} < magnitude;
    end

  function [INPUTS-1:0] gated(input [1:0] outputs, input [INPUTS-1:0] weight);
    gated = (outputs[1] ? weight : 0) | (outputs[0] ? ~weight : 0);
  endfunction

  wire [INPUTS-1:0] first = rails[INPUTS-1:0], second = rails[2*INPUTS-1:INPUTS];
  always @* begin
    products[(RAILS-1)*INPUTS+:INPUTS] =
        first & for_first & negative | second & for_second & ~negative;
    products[INPUTS-1:0] =
        RAILS == 2 ? first & for_first & ~negative | second & for_second & negative
        : first & gated(GATE[3:2], for_first) | second & gated(GATE[1:0], for_second);
  end
endmodule
