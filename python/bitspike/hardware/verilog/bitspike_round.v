// A signed number over 2^shift, rounded half to even, or down if it FLOORS.
module bitspike_round #(
    parameter integer BITS = 8,
    parameter integer FLOORS = 0
) (
    input [BITS-1:0] value,
    input [6:0] shift,
    output [BITS-1:0] rounded
);
  localparam [BITS:0] ONES = ~0;

  wire signed [BITS:0] doubled = {value, 1'b0};
  wire [BITS:0] halves = doubled >>> shift;
  wire has_more = |(doubled & ~(ONES << shift));
  wire rises = FLOORS == 0 && halves[0] && (has_more || halves[1]);
  assign rounded = rises ? halves[BITS:1] + 1'b1 : halves[BITS:1];
endmodule
