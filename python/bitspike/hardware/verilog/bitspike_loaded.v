// As bitspike_constants, but its words come as beats of 32 bits, the lowest first. Once it is full,
// it passes the beats on to the next such memory.
module bitspike_loaded #(
    parameter integer WIDTH = 8,
    parameter integer DEPTH = 2,
    parameter integer HOLD  = 1
) (
    input clk,
    input rst,
    input advance,
    output [WIDTH-1:0] value,
    input rewind,
    input load,
    input [31:0] load_data,
    output load_next
);
  localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;
  localparam integer PARTS = (WIDTH + 31) / 32, PART = PARTS > 1 ? 32 : WIDTH;
  localparam integer PART_BITS = PARTS > 1 ? $clog2(PARTS) : 1;
  localparam [PARTS-1:0] ONE = 1;

  reg full;
  wire last_part, last_word, read;
  wire writes = load && !full;
  wire [PART_BITS-1:0] part;
  wire [ADDRESS_BITS-1:0] word, address;
  bitspike_counter #(.COUNT(PARTS), .BITS(PART_BITS)) parts (
      .clk(clk), .rst(rewind), .advance(writes), .value(part), .last(last_part));
  bitspike_counter #(.COUNT(DEPTH), .BITS(ADDRESS_BITS)) words (
      .clk(clk), .rst(rewind), .advance(writes && last_part), .value(word), .last(last_word));
  always @(posedge clk) full <= !rewind && (full || writes && last_part && last_word);
  assign load_next = load && full;

  wire [PARTS*PART-1:0] whole;
  bitspike_cursor #(.DEPTH(DEPTH), .HOLD(HOLD), .ADDRESS_BITS(ADDRESS_BITS)) cursor (
      .clk(clk), .rst(rst), .advance(advance), .read(read), .address(address));
  bitspike_ram #(
      .WIDTH(PARTS * PART), .DEPTH(DEPTH), .PARTS(PARTS), .ADDRESS_BITS(ADDRESS_BITS)
  ) ram (
      .clk(clk), .write({PARTS{writes}} & ONE << part), .write_address(word),
      .write_data(load_data[PART-1:0]), .read(read && !writes), .read_address(address),
      .read_data(whole));

  assign value = whole[WIDTH-1:0];
  wire unused = &{1'b0, whole, load_data};
endmodule
