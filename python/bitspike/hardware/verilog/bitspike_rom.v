// All memory that is only read. A read takes one clock.
module bitspike_rom #(
    parameter integer WIDTH = 8,
    parameter integer DEPTH = 2,
    parameter integer ADDRESS_BITS = 1,
    parameter FILE = ""
) (
    input clk,
    input read,
    input [ADDRESS_BITS-1:0] read_address,
    output reg [WIDTH-1:0] read_data
);
  reg [WIDTH-1:0] words[0:DEPTH-1];
  initial if (|FILE) $readmemh(FILE, words);

  always @(posedge clk) if (read) read_data <= words[read_address];
endmodule
