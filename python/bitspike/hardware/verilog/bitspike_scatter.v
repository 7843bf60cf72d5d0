// Makes BEATS beats of each word, the lowest first.
module bitspike_scatter #(
    parameter integer WIDTH = 8,
    parameter integer BEATS = 2
) (
    input clk,
    input rst,
    input in_valid,
    input [BEATS*WIDTH-1:0] in_data,
    output reg out_valid,
    output [WIDTH-1:0] out_data
);
  wire last, unused_first;
  bitspike_rounds #(.COUNT(BEATS)) beats (
      .clk(clk), .rst(rst), .advance(out_valid), .first(unused_first), .last(last));

  reg [BEATS*WIDTH-1:0] left;
  assign out_data = left[WIDTH-1:0];

  always @(posedge clk) begin
    out_valid <= !rst && (in_valid || out_valid && !last);
    if (in_valid) left <= in_data;
    else if (out_valid) left <= left >> WIDTH;
  end
endmodule
