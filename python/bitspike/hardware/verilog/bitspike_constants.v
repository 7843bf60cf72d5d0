// Shows the words of FILE in turn, each for HOLD advances.
module bitspike_constants #(
    parameter integer WIDTH = 8,
    parameter integer DEPTH = 2,
    parameter integer HOLD = 1,
    parameter FILE = ""
) (
    input clk,
    input rst,
    input advance,
    output [WIDTH-1:0] value
);
  localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;

  wire read;
  wire [ADDRESS_BITS-1:0] address;
  bitspike_cursor #(.DEPTH(DEPTH), .HOLD(HOLD), .ADDRESS_BITS(ADDRESS_BITS)) cursor (
      .clk(clk), .rst(rst), .advance(advance), .read(read), .address(address));
  bitspike_rom #(.WIDTH(WIDTH), .DEPTH(DEPTH), .ADDRESS_BITS(ADDRESS_BITS), .FILE(FILE)) rom (
      .clk(clk), .read(read), .read_address(address), .read_data(value));
endmodule
