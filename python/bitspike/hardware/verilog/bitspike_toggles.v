// Makes bipolar streams of counts from -1 to 1: a 0 becomes 1, -1, 1 and so on in turn. With a
// REACH it first takes the change in the positive part of the running count, held within that.
module bitspike_toggles #(
    parameter integer LANES  = 1,
    parameter integer REACH  = 0,
    parameter integer DEPTH  = 1,
    parameter integer LENGTH = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [2*LANES-1:0] in_data,
    output out_valid,
    output [LANES-1:0] out_data
);
  localparam integer COUNT_BITS = REACH > 0 ? $clog2(REACH + 1) + 1 : 1;
  localparam integer BITS = REACH > 0 ? COUNT_BITS + 1 : 1;
  localparam signed [COUNT_BITS-1:0] MOST = REACH[COUNT_BITS-1:0];

  wire [LANES*BITS-1:0] held;
  wire first, unused_last;
  reg [LANES*BITS-1:0] next;
  reg [LANES-1:0] sent;
  reg signed [COUNT_BITS-1:0] count;
  reg toggle, up, down, passes;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      count = first ? 0 : held[i*BITS+:COUNT_BITS];
      toggle = first || held[(i+1)*BITS-1];
      down = in_data[2*i+1];
      up = in_data[2*i] && !down;
      passes = REACH == 0 ? up || down : !count[COUNT_BITS-1] && (up || down && count != 0);
      sent[i] = passes ? up : toggle;
      next[i*BITS+:COUNT_BITS] =
          up && count != MOST ? count + 1'b1 : down && count != -MOST ? count - 1'b1 : count;
      next[(i+1)*BITS-1] = toggle == passes;
    end

  bitspike_state #(.WIDTH(LANES * BITS), .DEPTH(DEPTH), .STEPS(LENGTH)) state (
      .clk(clk), .rst(rst), .advance(in_valid), .next(next), .held(held), .first_step(first),
      .last_step(unused_last));
  bitspike_register #(.WIDTH(LANES)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sent), .out_valid(out_valid),
      .out_data(out_data));
endmodule
