// Counts 0, STEP, 2 STEP and so on through COUNT values, again and again. It begins at FIRST.
module bitspike_counter #(
    parameter integer COUNT = 2,
    parameter integer STEP = 1,
    parameter integer FIRST = 0,
    parameter integer BITS = 1
) (
    input clk,
    input rst,
    input advance,
    output [BITS-1:0] value,
    output last
);
  localparam integer LAST = (COUNT - 1) * STEP;

  reg [BITS-1:0] held;
  assign value = COUNT == 1 ? 0 : held;
  assign last  = value == LAST[BITS-1:0];

  always @(posedge clk)
    if (rst) held <= FIRST[BITS-1:0];
    else if (advance) held <= last ? 0 : value + STEP[BITS-1:0];
endmodule
