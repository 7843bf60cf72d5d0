// A parallel counter: the sum of TERMS terms, of which each GROUP gives at most LIMIT. OR is a
// limit of 1, and a GROUP of 1 has none.
module bitspike_adder #(
    parameter integer TERMS = 4,
    parameter integer TERM_BITS = 1,
    parameter integer GROUP = 1,
    parameter integer LIMIT = 1,
    parameter integer OUT_BITS = 4  // with a sign bit, which is 0
) (
    input [TERMS*TERM_BITS-1:0] terms,
    output reg [OUT_BITS-1:0] count
);
  localparam integer GROUP_BITS = $clog2(GROUP + LIMIT + 1);
  localparam integer BITS = OUT_BITS + TERM_BITS + GROUP_BITS;

  reg [BITS-1:0] term, sum;
  reg [GROUP_BITS-1:0] ones;
  integer i, k;
  always @* begin
    sum = 0;
    for (i = 0; i < TERMS; i = i + GROUP) begin
      term = 0;
      ones = 0;
      if (GROUP == 1) term[TERM_BITS-1:0] = terms[i*TERM_BITS+:TERM_BITS];
      else if (LIMIT == 1) term[0] = |terms[i+:GROUP];
      else begin
        for (k = 0; k < GROUP; k = k + 1) ones = ones + {{(GROUP_BITS - 1) {1'b0}}, terms[i+k]};
        term[GROUP_BITS-1:0] = ones > LIMIT[GROUP_BITS-1:0] ? LIMIT[GROUP_BITS-1:0] : ones;
      end
      sum = sum + term;
    end
    count = {1'b0, sum[OUT_BITS-2:0]};
  end
endmodule
