// All memory that is written. A write takes those of a word's PARTS that are enabled, and a read
// takes one clock. No word is read in the clock in which it is written.
module bitspike_ram #(
    parameter integer WIDTH = 8,
    parameter integer DEPTH = 2,
    parameter integer PARTS = 1,
    parameter integer ADDRESS_BITS = 1
) (
    input clk,
    input [PARTS-1:0] write,
    input [ADDRESS_BITS-1:0] write_address,
    input [WIDTH/PARTS-1:0] write_data,
    input read,
    input [ADDRESS_BITS-1:0] read_address,
    output reg [WIDTH-1:0] read_data
);
  localparam integer PART = WIDTH / PARTS;

  reg [WIDTH-1:0] words[0:DEPTH-1];

  genvar p;
  generate
    for (p = 0; p < PARTS; p = p + 1) begin : part
      always @(posedge clk) if (write[p]) words[write_address][p*PART+:PART] <= write_data;
    end
  endgenerate

  always @(posedge clk) if (read) read_data <= words[read_address];
endmodule
