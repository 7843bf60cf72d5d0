// The AXI-Stream port that takes samples. A level beyond LOW to HIGH is clipped.
//
// With SEQUENCES, `tlast` ends a sequence of steps, and it then takes no more until a reset.
// Otherwise every sample has as many beats, which it counts.
module bitspike_input #(
    parameter integer BITS = 8,
    parameter integer LOW = -127,
    parameter integer HIGH = 127,
    parameter integer BURST_BEATS = 1,
    parameter integer BURSTS = 1,
    parameter integer SEQUENCES = 0
) (
    input clk,
    input rst,
    input [31:0] tdata,
    input tvalid,
    output tready,
    input tlast,
    input may_start,
    output start,
    output ends_step,
    output reg has_begun,
    output reg has_ended,
    output out_valid,
    output [BITS-1:0] out_data
);
  wire first_beat, last_beat, last_burst, unused_burst;
  assign tready = !rst && !has_ended && (may_start || !first_beat);
  wire takes = tvalid && tready;
  assign start = takes && first_beat;
  assign ends_step = takes && last_beat && last_burst;

  bitspike_rounds #(.COUNT(BURST_BEATS)) beats (
      .clk(clk), .rst(rst), .advance(takes), .first(first_beat), .last(last_beat));
  bitspike_rounds #(.COUNT(BURSTS)) bursts (
      .clk(clk), .rst(rst), .advance(takes && last_beat), .first(unused_burst), .last(last_burst));
  always @(posedge clk) has_begun <= SEQUENCES != 0 && !rst && (has_begun || takes);
  always @(posedge clk) has_ended <= SEQUENCES != 0 && !rst && (has_ended || ends_step && tlast);

  wire [BITS-1:0] level;
  bitspike_saturate #(
      .IN_BITS(32), .OUT_BITS(BITS), .LOW(LOW[BITS-1:0]), .HIGH(HIGH[BITS-1:0])
  ) clip (
      .value(tdata), .held(level));
  bitspike_register #(.WIDTH(BITS)) result (
      .clk(clk), .rst(rst), .in_valid(takes), .in_data(level), .out_valid(out_valid),
      .out_data(out_data));
endmodule
