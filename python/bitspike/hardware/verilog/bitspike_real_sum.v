// The float32 sum, in order, of every RUN beats. The last run in a LINE of beats may be short.
module bitspike_real_sum #(
    parameter integer LANES = 1,
    parameter integer RUN   = 4,
    parameter integer LINE  = 4
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*32-1:0] in_data,
    output reg out_valid,
    output reg [LANES*32-1:0] out_data
);
  wire first, ends_run, ends_line, unused_first;
  bitspike_rounds #(.COUNT(LINE)) line (
      .clk(clk), .rst(rst), .advance(in_valid), .first(unused_first), .last(ends_line));
  bitspike_rounds #(.COUNT(RUN)) run (
      .clk(clk), .rst(rst || in_valid && ends_line), .advance(in_valid), .first(first),
      .last(ends_run));

  wire [LANES*32-1:0] sums;
  bitspike_real_fma #(.MULTIPLIES(0)) lanes[LANES-1:0] (
      .a(in_data), .b(32'd0), .c(out_data), .result(sums));

  always @(posedge clk) begin
    out_valid <= !rst && in_valid && (ends_run || ends_line);
    if (in_valid) out_data <= first ? in_data : sums;
  end
endmodule
