// Each beat as it was DELAY beats before. Zeros come first, and again after every PERIOD beats.
module bitspike_delay #(
    parameter integer WIDTH  = 8,
    parameter integer DELAY  = 1,
    parameter integer PERIOD = 0
) (
    input clk,
    input rst,
    input in_valid,
    input [WIDTH-1:0] in_data,
    output out_valid,
    output [WIDTH-1:0] out_data
);
  wire [WIDTH-1:0] held;
  wire early, ends, unused_first, unused_last;
  bitspike_rounds #(.COUNT(PERIOD)) period (
      .clk(clk), .rst(rst), .advance(in_valid), .first(unused_first), .last(ends));
  bitspike_state #(.WIDTH(WIDTH), .DEPTH(DELAY), .STEPS(0)) state (
      .clk(clk), .rst(rst || in_valid && ends), .advance(in_valid), .next(in_data), .held(held),
      .first_step(early), .last_step(unused_last));
  bitspike_register #(.WIDTH(WIDTH)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data({WIDTH{!early}} & held),
      .out_valid(out_valid), .out_data(out_data));
endmodule
