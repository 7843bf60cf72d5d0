// Adds up each of the DEPTH beats of a step over STEPS steps, and gives the totals in the last, or
// if it RUNS in all. Unless they are SIGNED, no sign is kept, and a total stops at any MOST.
module bitspike_accumulate #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 2,
    parameter integer OUT_BITS = 8,
    parameter integer DEPTH = 1,
    parameter integer STEPS = 2,
    parameter integer SIGNED = 1,
    parameter integer RUNS = 0,
    parameter [OUT_BITS-1:0] MOST = 0
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    output out_valid,
    output [LANES*OUT_BITS-1:0] out_data
);
  localparam integer KEPT = SIGNED != 0 ? OUT_BITS : OUT_BITS - 1;
  localparam integer BITS = (IN_BITS > OUT_BITS ? IN_BITS : OUT_BITS) + 1;

  wire [LANES*KEPT-1:0] held;
  wire first, last;
  reg [LANES*KEPT-1:0] next;
  reg [BITS-1:0] total;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      total = 0;
      if (!first) total[KEPT-1:0] = held[i*KEPT+:KEPT];
      total = total +
          {{(BITS - IN_BITS) {SIGNED != 0 && in_data[(i+1)*IN_BITS-1]}}, in_data[i*IN_BITS+:IN_BITS]};
      next[i*KEPT+:KEPT] = MOST != 0 && total > {{(BITS - OUT_BITS) {1'b0}}, MOST} ? MOST[KEPT-1:0]
          : total[KEPT-1:0];
    end

  bitspike_state #(.WIDTH(LANES * KEPT), .DEPTH(DEPTH), .STEPS(STEPS)) state (
      .clk(clk), .rst(rst), .advance(in_valid), .next(next), .held(held), .first_step(first),
      .last_step(last));

  // With one beat in a step, the state shows the total for as long as the next unit needs it.
  wire [LANES*KEPT-1:0] shown;
  bitspike_register #(.WIDTH(LANES * KEPT)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid && (last || RUNS != 0)), .in_data(next),
      .out_valid(out_valid), .out_data(shown));
  bitspike_field #(.COUNT(LANES), .IN_BITS(KEPT), .BITS(KEPT), .OUT_BITS(OUT_BITS)) widened (
      .words(DEPTH == 1 ? held : shown), .fields(out_data));
endmodule
