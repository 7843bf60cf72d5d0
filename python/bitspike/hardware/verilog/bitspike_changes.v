// Sends 1 where a running count rises, and with two RAILS -1 where it falls.
module bitspike_changes #(
    parameter integer LANES  = 1,
    parameter integer BITS   = 8,
    parameter integer RAILS  = 1,
    parameter integer DEPTH  = 1,
    parameter integer LENGTH = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*BITS-1:0] in_data,
    output out_valid,
    output [LANES*RAILS-1:0] out_data
);
  // It moves by one at most, so as many of its lowest bits as there are rails tell which way.
  wire [LANES*RAILS-1:0] now, held;
  wire first, unused_last;
  bitspike_field #(.COUNT(LANES), .IN_BITS(BITS), .BITS(RAILS)) lowest (
      .words(in_data), .fields(now));

  reg [LANES*RAILS-1:0] sent;
  reg [RAILS-1:0] change;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      change = now[i*RAILS+:RAILS] - (first ? 0 : held[i*RAILS+:RAILS]);
      sent[i*RAILS+RAILS-1] = &change;
      sent[i*RAILS] = change == 1;
    end

  bitspike_state #(.WIDTH(LANES * RAILS), .DEPTH(DEPTH), .STEPS(LENGTH)) state (
      .clk(clk), .rst(rst), .advance(in_valid), .next(now), .held(held), .first_step(first),
      .last_step(unused_last));
  bitspike_register #(.WIDTH(LANES * RAILS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sent), .out_valid(out_valid),
      .out_data(out_data));
endmodule
