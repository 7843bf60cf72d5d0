// Reads a memory one word ahead, so that each of its DEPTH words is ready for HOLD advances.
module bitspike_cursor #(
    parameter integer DEPTH = 2,
    parameter integer HOLD = 1,
    parameter integer ADDRESS_BITS = 1
) (
    input clk,
    input rst,
    input advance,
    output read,
    output [ADDRESS_BITS-1:0] address
);
  wire moves, unused_first, unused_last;
  wire [ADDRESS_BITS-1:0] ahead;
  bitspike_rounds #(.COUNT(HOLD)) holding (
      .clk(clk), .rst(rst), .advance(advance), .first(unused_first), .last(moves));
  bitspike_counter #(.COUNT(DEPTH), .FIRST(1), .BITS(ADDRESS_BITS)) place (
      .clk(clk), .rst(rst), .advance(read), .value(ahead), .last(unused_last));

  assign read = rst || advance && moves;
  assign address = rst ? 0 : ahead;
endmodule
