// The counter-adders between layers that stream. Each adds its level, and sends 1 where it holds
// the THRESHOLD, or with two RAILS -1 where it holds minus that. With one it sinks only to LOWEST.
module bitspike_senders #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 8,
    parameter integer BITS = 16,
    parameter integer WRAPS = 0,
    parameter integer RAILS = 2,
    parameter integer THRESHOLD = 256,
    parameter integer LOWEST = -16384,
    parameter integer DEPTH = 1,
    parameter integer LENGTH = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    output out_valid,
    output [LANES*RAILS-1:0] out_data
);
  localparam integer SUM_BITS = (IN_BITS > BITS ? IN_BITS : BITS) + 1;
  localparam signed [BITS-1:0] UNIT = THRESHOLD[BITS-1:0], FLOOR = LOWEST[BITS-1:0];

  wire [LANES*BITS-1:0] held, kept;
  wire first, unused_last;
  reg [LANES*SUM_BITS-1:0] sums;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1)
      sums[i*SUM_BITS+:SUM_BITS] =
          {{(SUM_BITS - IN_BITS) {in_data[(i+1)*IN_BITS-1]}}, in_data[i*IN_BITS+:IN_BITS]} +
          (first ? 0 : {{(SUM_BITS - BITS) {held[(i+1)*BITS-1]}}, held[i*BITS+:BITS]});
  bitspike_overflow #(.IN_BITS(SUM_BITS), .OUT_BITS(BITS), .WRAPS(WRAPS)) lanes[LANES-1:0] (
      .value(sums), .held(kept));

  reg [LANES*BITS-1:0] next;
  reg [LANES*RAILS-1:0] sent;
  reg signed [BITS-1:0] own;
  reg up, down;
  integer k;
  always @*
    for (k = 0; k < LANES; k = k + 1) begin
      own = kept[k*BITS+:BITS];
      up = own >= UNIT;
      down = RAILS == 2 && own <= -UNIT;
      sent[k*RAILS+RAILS-1] = down;
      sent[k*RAILS] = up;
      next[k*BITS+:BITS] =
          up ? own - UNIT : down ? own + UNIT : RAILS == 1 && own < FLOOR ? FLOOR : own;
    end

  bitspike_state #(.WIDTH(LANES * BITS), .DEPTH(DEPTH), .STEPS(LENGTH)) state (
      .clk(clk), .rst(rst), .advance(in_valid), .next(next), .held(held), .first_step(first),
      .last_step(unused_last));
  bitspike_register #(.WIDTH(LANES * RAILS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sent), .out_valid(out_valid),
      .out_data(out_data));
endmodule
