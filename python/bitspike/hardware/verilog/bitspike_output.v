// The AXI-Stream port that gives results, from a queue of QUEUED bursts.
//
// With SEQUENCES, a step leaves only once it has all come in, so that `tlast` can mark the last
// one. `clear` then asks for the reset that begins the next sequence.
module bitspike_output #(
    parameter integer BITS = 8,
    parameter integer PORT_BITS = 32,
    parameter integer BURST_BEATS = 1,
    parameter integer BURSTS = 1,
    parameter integer QUEUED = 2,
    parameter integer SEQUENCES = 0,
    parameter integer STEP_BITS = 1  // holds the steps that can be under way
) (
    input clk,
    input rst,
    output room,
    input claim,
    input in_valid,
    input [BITS-1:0] in_data,
    input ends_step,
    input has_ended,
    output reg clear,
    output [PORT_BITS-1:0] tdata,
    output tvalid,
    input tready,
    output reg tlast
);
  localparam integer DEPTH = QUEUED * BURST_BEATS;
  localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;

  reg [$clog2(QUEUED+1)-1:0] free;
  reg [$clog2(DEPTH+1)-1:0] filled;
  reg [STEP_BITS-1:0] steps;
  reg offers;
  wire reads = filled != 0 && (SEQUENCES == 0 || steps != 0) && (!offers || tready);
  assign room   = free != 0;
  assign tvalid = offers && !rst;

  wire last_beat, last_burst, unused_beat, unused_burst, unused_write, unused_read;
  wire ends_burst = reads && last_beat, ends_output = ends_burst && last_burst;
  wire [ADDRESS_BITS-1:0] write_address, read_address;
  bitspike_rounds #(.COUNT(BURST_BEATS)) beats (
      .clk(clk), .rst(rst), .advance(reads), .first(unused_beat), .last(last_beat));
  bitspike_rounds #(.COUNT(BURSTS)) bursts (
      .clk(clk), .rst(rst), .advance(ends_burst), .first(unused_burst), .last(last_burst));
  bitspike_counter #(.COUNT(DEPTH), .BITS(ADDRESS_BITS)) writing (
      .clk(clk), .rst(rst), .advance(in_valid), .value(write_address), .last(unused_write));
  bitspike_counter #(.COUNT(DEPTH), .BITS(ADDRESS_BITS)) reading (
      .clk(clk), .rst(rst), .advance(reads), .value(read_address), .last(unused_read));

  wire [BITS-1:0] element;
  bitspike_ram #(.WIDTH(BITS), .DEPTH(DEPTH), .ADDRESS_BITS(ADDRESS_BITS)) ram (
      .clk(clk), .write(in_valid), .write_address(write_address), .write_data(in_data),
      .read(reads), .read_address(read_address), .read_data(element));
  assign tdata = {{(PORT_BITS - BITS + 1) {element[BITS-1]}}, element[BITS-2:0]};

  always @(posedge clk) begin
    offers <= !rst && (reads || offers && !tready);
    clear  <= SEQUENCES != 0 && tvalid && tready && tlast;
    if (reads) tlast <= ends_output && (SEQUENCES == 0 || has_ended && steps == 1);
    if (rst) begin
      free   <= QUEUED[$clog2(QUEUED+1)-1:0];
      filled <= 0;
      steps  <= 0;
    end else begin
      if (claim != ends_burst) free <= claim ? free - 1'b1 : free + 1'b1;
      if (in_valid != reads) filled <= reads ? filled - 1'b1 : filled + 1'b1;
      if (ends_step != ends_output) steps <= ends_step ? steps + 1'b1 : steps - 1'b1;
    end
  end
endmodule
