// A signed number, held within LOW to HIGH.
module bitspike_saturate #(
    parameter integer IN_BITS = 9,
    parameter integer OUT_BITS = 8,
    parameter [OUT_BITS-1:0] LOW = {1'b1, {(OUT_BITS - 1) {1'b0}}},
    parameter [OUT_BITS-1:0] HIGH = ~LOW
) (
    input  [ IN_BITS-1:0] value,
    output [OUT_BITS-1:0] held
);
  localparam integer BITS = (IN_BITS > OUT_BITS ? IN_BITS : OUT_BITS) + 1;
  localparam signed [BITS-1:0] LEAST = {{(BITS - OUT_BITS) {LOW[OUT_BITS-1]}}, LOW};
  localparam signed [BITS-1:0] MOST = {{(BITS - OUT_BITS) {HIGH[OUT_BITS-1]}}, HIGH};

  wire signed [BITS-1:0] wide = {{(BITS - IN_BITS) {value[IN_BITS-1]}}, value};
  assign held = wide < LEAST ? LOW : wide > MOST ? HIGH : wide[OUT_BITS-1:0];
endmodule
