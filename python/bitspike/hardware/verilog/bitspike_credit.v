// Asks for room in the lines behind a stage. It writes there only in the last of its STEPS, each of
// which has so many BURSTS, and needs none in the others.
module bitspike_credit #(
    parameter integer BURSTS = 1,
    parameter integer STEPS  = 2
) (
    input  clk,
    input  rst,
    input  start,
    input  room,
    output may_start,
    output claim
);
  wire last_burst, last_step, unused_burst, unused_step;
  bitspike_rounds #(.COUNT(BURSTS)) bursts (
      .clk(clk), .rst(rst), .advance(start), .first(unused_burst), .last(last_burst));
  bitspike_rounds #(.COUNT(STEPS)) steps (
      .clk(clk), .rst(rst), .advance(start && last_burst), .first(unused_step), .last(last_step));

  assign may_start = room || !last_step;
  assign claim = start && last_step;
endmodule
