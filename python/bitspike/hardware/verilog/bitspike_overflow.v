// What a signed register of OUT_BITS keeps of a wider number: it saturates, or it WRAPS.
module bitspike_overflow #(
    parameter integer IN_BITS = 9,
    parameter integer OUT_BITS = 8,
    parameter integer WRAPS = 0
) (
    input  [ IN_BITS-1:0] value,
    output [OUT_BITS-1:0] held
);
  wire [IN_BITS-OUT_BITS:0] top = value[IN_BITS-1:OUT_BITS-1];
  wire fits = WRAPS != 0 || &top || ~|top;
  assign held = fits ? value[OUT_BITS-1:0]
      : {value[IN_BITS-1], {(OUT_BITS - 1) {!value[IN_BITS-1]}}};
endmodule
