// Of every TAPS beats, the one that is `selected`. Each bit of a padded one is `fill`.
module bitspike_pick #(
    parameter integer WIDTH = 1,
    parameter integer TAPS  = 4,
    parameter integer BITS  = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [WIDTH-1:0] in_data,
    input padding,
    input [BITS-1:0] selected,
    input fill,
    output reg out_valid,
    output reg [WIDTH-1:0] out_data
);
  wire [BITS-1:0] tap;
  wire last;
  bitspike_counter #(.COUNT(TAPS), .BITS(BITS)) taps (
      .clk(clk), .rst(rst), .advance(in_valid), .value(tap), .last(last));

  always @(posedge clk) begin
    out_valid <= !rst && in_valid && last;
    if (in_valid && tap == selected) out_data <= !padding ? in_data : fill ? ~0 : 0;
  end
endmodule
