// Each adds a cycle's count and its bias bit to an accumulator, less half the offset, and holds
// that within BOUND of zero. It gives a one for each SCALE. All is doubled, to keep the half.
module bitspike_counter_adders #(
    parameter integer LANES = 1,
    parameter integer IN_BITS = 4,
    parameter integer SCALE = 4,
    parameter integer BOUND = 1024,
    parameter integer SUM_BITS = 14,
    parameter integer DEPTH = 1,
    parameter integer LENGTH = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*IN_BITS-1:0] in_data,
    input [LANES-1:0] bias,
    input [SUM_BITS-1:0] offset,
    output out_valid,
    output [2*LANES-1:0] out_data  // each with a sign bit, which is 0
);
  localparam integer BITS = $clog2(2 * BOUND + 1) + 1;
  localparam [63:0] MOST = 2 * BOUND, FIRES = 2 * SCALE;

  wire [LANES*BITS-1:0] held;
  wire first, unused_last;
  reg [LANES*BITS-1:0] next;
  reg [2*LANES-1:0] ones;
  reg signed [SUM_BITS-1:0] sum;
  integer i;
  always @* begin
    ones = 0;
    for (i = 0; i < LANES; i = i + 1) begin
      sum = first ? 0 : {{(SUM_BITS - BITS) {held[(i+1)*BITS-1]}}, held[i*BITS+:BITS]};
      sum = sum + {{(SUM_BITS - IN_BITS - 1) {1'b0}}, in_data[i*IN_BITS+:IN_BITS], 1'b0} +
          {{(SUM_BITS - 2) {1'b0}}, bias[i], 1'b0} - offset;
      if (sum > $signed(MOST[SUM_BITS-1:0])) sum = MOST[SUM_BITS-1:0];
      else if (sum < -$signed(MOST[SUM_BITS-1:0])) sum = -MOST[SUM_BITS-1:0];
      ones[2*i] = sum >= $signed(FIRES[SUM_BITS-1:0]);
      next[i*BITS+:BITS] = ones[2*i] ? sum[BITS-1:0] - FIRES[BITS-1:0] : sum[BITS-1:0];
    end
  end

  bitspike_state #(.WIDTH(LANES * BITS), .DEPTH(DEPTH), .STEPS(LENGTH)) state (
      .clk(clk), .rst(rst), .advance(in_valid), .next(next), .held(held), .first_step(first),
      .last_step(unused_last));
  bitspike_register #(.WIDTH(2 * LANES)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(ones), .out_valid(out_valid),
      .out_data(out_data));
endmodule
