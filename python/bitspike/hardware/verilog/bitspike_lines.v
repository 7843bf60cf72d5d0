// The rows of an image that lie between the stage that writes them and the window that reads them.
//
// A stage claims room for a burst before it begins one, and a window begins a row only once all
// that it reads is there. So nothing within a stage ever waits. Bursts and rows are both counted in
// grains. At first it holds BLANK_ROWS of zeros, which closes a loop.
module bitspike_lines #(
    parameter integer BITS = 8,
    parameter integer WRITE_LANES = 1,
    parameter integer READ_LANES = 1,
    parameter integer WORD_LANES = 1,  // of the memory: a multiple of both
    parameter integer ROWS = 2,
    parameter integer ROW_WORDS = 1,  // as they are read
    parameter integer ROW_GRAINS = 1,
    parameter integer BURST_GRAINS = 1,
    parameter integer BURST_BEATS = 1,
    parameter integer BLANK_ROWS = 0,
    parameter [BITS-1:0] FILL = 0,  // for padding
    parameter integer ROW_BITS = 2,  // of a number of rows or grains
    parameter integer OFFSET_BITS = 2  // holds twice all its words
) (
    input clk,
    input rst,
    // The stage before
    output room,
    input claim,
    input in_valid,
    input [WRITE_LANES*BITS-1:0] in_data,
    // The window
    input [ROW_BITS-1:0] wanted,
    output has_wanted,
    input start,
    input read,
    input padding,
    input [OFFSET_BITS-1:0] offset,  // from the oldest row
    input [ROW_BITS-1:0] freed,
    // Two clocks after `read`
    output out_valid,
    output out_padding,
    output [READ_LANES*BITS-1:0] out_data
);
  localparam integer WORDS = ROWS * ROW_WORDS, DEPTH = WORDS * READ_LANES / WORD_LANES;
  localparam integer WRITES = WORD_LANES / WRITE_LANES, READS = WORD_LANES / READ_LANES;
  localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;
  localparam integer WRITE_BITS = WRITES > 1 ? $clog2(WRITES) : 1;
  localparam integer READ_BITS = READS > 1 ? $clog2(READS) : 1;
  localparam integer BLANK_GRAINS = BLANK_ROWS * ROW_GRAINS;
  localparam integer EMPTY_GRAINS = (ROWS - BLANK_ROWS) * ROW_GRAINS;
  localparam integer FIRST_OLDEST = (ROWS - BLANK_ROWS) % ROWS * ROW_WORDS;
  localparam [WRITES-1:0] ONE = 1;

  wire ends_burst, last_part, unused_first, unused_last;
  wire [WRITE_BITS-1:0] part;
  wire [ADDRESS_BITS-1:0] write_address;
  bitspike_rounds #(.COUNT(BURST_BEATS)) burst (
      .clk(clk), .rst(rst), .advance(in_valid), .first(unused_first), .last(ends_burst));
  bitspike_counter #(.COUNT(WRITES), .BITS(WRITE_BITS)) parts (
      .clk(clk), .rst(rst), .advance(in_valid), .value(part), .last(last_part));
  bitspike_counter #(.COUNT(DEPTH), .BITS(ADDRESS_BITS)) words (
      .clk(clk), .rst(rst), .advance(in_valid && last_part), .value(write_address),
      .last(unused_last));

  reg [ROW_BITS-1:0] free, filled, blank;
  wire [ROW_BITS-1:0] wanted_grains = wanted * ROW_GRAINS[ROW_BITS-1:0];
  assign room = free >= BURST_GRAINS[ROW_BITS-1:0];
  assign has_wanted = filled >= wanted_grains;

  function [OFFSET_BITS-1:0] wrapped(input [OFFSET_BITS-1:0] place);
    wrapped = place >= WORDS[OFFSET_BITS-1:0] ? place - WORDS[OFFSET_BITS-1:0] : place;
  endfunction

  reg [OFFSET_BITS-1:0] oldest;
  wire [OFFSET_BITS+ROW_BITS-1:0] freed_words = freed * ROW_WORDS[OFFSET_BITS-1:0];
  always @(posedge clk)
    if (rst) begin
      free   <= EMPTY_GRAINS[ROW_BITS-1:0];
      filled <= BLANK_GRAINS[ROW_BITS-1:0];
      blank  <= BLANK_ROWS[ROW_BITS-1:0];
      oldest <= FIRST_OLDEST[OFFSET_BITS-1:0];
    end else begin
      free <= free + freed * ROW_GRAINS[ROW_BITS-1:0] - (claim ? BURST_GRAINS[ROW_BITS-1:0] : 0);
      filled <= filled + (in_valid && ends_burst ? BURST_GRAINS[ROW_BITS-1:0] : 0) -
          (start ? wanted_grains : 0);
      if (blank != 0) blank <= blank - freed;
      oldest <= wrapped(oldest + freed_words[OFFSET_BITS-1:0]);
    end

  wire [OFFSET_BITS-1:0] place = wrapped(oldest + offset);
  wire [OFFSET_BITS-1:0] read_address = place / READS[OFFSET_BITS-1:0];
  wire [OFFSET_BITS-1:0] read_part = place % READS[OFFSET_BITS-1:0];
  wire is_blank = padding || BLANK_ROWS > 0 && blank != 0;
  wire [WORD_LANES*BITS-1:0] word;
  bitspike_ram #(
      .WIDTH(WORD_LANES * BITS), .DEPTH(DEPTH), .PARTS(WRITES), .ADDRESS_BITS(ADDRESS_BITS)
  ) ram (
      .clk(clk), .write({WRITES{in_valid}} & ONE << part), .write_address(write_address),
      .write_data(in_data), .read(read && !is_blank), .read_address(read_address[ADDRESS_BITS-1:0]),
      .read_data(word));

  wire was_read, was_blank;
  wire [READ_BITS-1:0] was_part;
  bitspike_register #(.WIDTH(1 + READ_BITS)) reading (
      .clk(clk), .rst(rst), .in_valid(read), .in_data({is_blank, read_part[READ_BITS-1:0]}),
      .out_valid(was_read), .out_data({was_blank, was_part}));

  reg [READ_LANES*BITS-1:0] chosen;
  integer i;
  always @* begin
    chosen = word[READ_LANES*BITS-1:0];
    for (i = 1; i < READS; i = i + 1)
      if (was_part == i[READ_BITS-1:0]) chosen = word[i*READ_LANES*BITS+:READ_LANES*BITS];
    if (was_blank) for (i = 0; i < READ_LANES; i = i + 1) chosen[i*BITS+:BITS] = FILL;
  end
  bitspike_register #(.WIDTH(1 + READ_LANES * BITS)) result (
      .clk(clk), .rst(rst), .in_valid(was_read), .in_data({was_blank, chosen}),
      .out_valid(out_valid), .out_data({out_padding, out_data}));

  wire unused = &{1'b0, freed_words, read_address, read_part};
endmodule
