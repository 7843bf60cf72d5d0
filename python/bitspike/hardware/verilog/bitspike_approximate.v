// An approximate parallel counter: pairs go through AND and OR in turn, and count twice. In the
// last pass, any product at ODD has no partner, and counts once.
module bitspike_approximate #(
    parameter integer TERMS = 4,
    parameter integer ODD = -1,
    parameter integer OUT_BITS = 4  // with a sign bit, which is 0
) (
    input [TERMS-1:0] terms,
    input last_pass,
    output reg [OUT_BITS-1:0] count
);
  reg [OUT_BITS-3:0] pairs;
  reg is_single, gate;
  integer i;
  always @* begin
    pairs = 0;
    count = 0;
    for (i = 0; i < TERMS; i = i + 2) begin
      is_single = last_pass && i == ODD;
      gate = i % 4 == 0 ? terms[i] && terms[i+1] : terms[i] || terms[i+1];
      pairs = pairs + {{(OUT_BITS - 3) {1'b0}}, gate && !is_single};
      if (is_single) count[0] = terms[i];
    end
    count[OUT_BITS-2:1] = pairs;
  end
endmodule
