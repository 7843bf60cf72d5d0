// Says where each active clock stands in the streams. A step has PASSES passes, and each of those
// goes over the same CYCLES cycles. The next step takes the next, up to the LENGTH and round.
module bitspike_cycles #(
    parameter integer LENGTH = 2,
    parameter integer CYCLES = 2,
    parameter integer PASSES = 1,
    parameter integer BITS = 1
) (
    input clk,
    input rst,
    input active,
    output opens,  // a pass
    output closes,
    output [BITS-1:0] cycle,
    output restarts,  // in cycle 0
    output begins  // in cycle 0 of the first step since the reset
);
  localparam integer LAST = LENGTH - 1;

  wire last_pass, first_step, unused_pass, unused_step;
  wire ends_step = active && closes && last_pass;
  bitspike_rounds #(.COUNT(CYCLES)) clocks (
      .clk(clk), .rst(rst), .advance(active), .first(opens), .last(closes));
  bitspike_rounds #(.COUNT(PASSES)) passes (
      .clk(clk), .rst(rst), .advance(active && closes), .first(unused_pass), .last(last_pass));
  bitspike_rounds #(.COUNT(0)) steps (
      .clk(clk), .rst(rst), .advance(ends_step), .first(first_step), .last(unused_step));

  reg [BITS-1:0] of_step, running;
  wire [BITS-1:0] next = cycle == LAST[BITS-1:0] ? 0 : cycle + 1'b1;
  assign cycle = !opens ? running : CYCLES == LENGTH ? 0 : of_step;
  assign restarts = CYCLES == LENGTH ? opens : cycle == 0;
  assign begins = first_step && opens;

  always @(posedge clk) begin
    if (active) running <= next;
    if (rst) of_step <= 0;
    else if (ends_step) of_step <= next;
  end
endmodule
