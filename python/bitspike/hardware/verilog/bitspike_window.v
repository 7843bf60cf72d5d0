// Begins a stage: it slides a kernel over the image in a bitspike_lines, and says what to read.
//
// From the inside out it counts through: the RUN_WORDS of a run of channels; the kernel's rows and
// then its columns, or the other way with ROWS_FIRST; the RUNS; padding up to FOLDS of FOLD_BEATS,
// each of which lasts FOLD_CYCLES; the REPLAYS of that window; the GROUPS of channels; the output's
// columns, in so many BURSTS; its rows; and the REPEATS of the whole image.
module bitspike_window #(
    parameter integer ROWS = 1,
    parameter integer COLUMNS = 1,
    parameter integer KERNEL_ROWS = 1,
    parameter integer KERNEL_COLUMNS = 1,
    parameter integer STRIDE_ROWS = 1,
    parameter integer STRIDE_COLUMNS = 1,
    parameter integer DILATION_ROWS = 1,
    parameter integer DILATION_COLUMNS = 1,
    parameter integer PAD_TOP = 0,
    parameter integer PAD_LEFT = 0,
    parameter integer OUTPUT_ROWS = 1,
    parameter integer OUTPUT_COLUMNS = 1,
    parameter integer GROUPS = 1,
    parameter integer GROUP_WORDS = 1,
    parameter integer RUN_WORDS = 1,
    parameter integer RUNS = 1,
    parameter integer ROWS_FIRST = 0,
    parameter integer FOLDS = 1,
    parameter integer FOLD_BEATS = 1,
    parameter integer FOLD_CYCLES = 1,
    parameter integer REPLAYS = 1,
    parameter integer BURSTS = 1,
    parameter integer REPEATS = 1,
    parameter integer ROW_BITS = 2,  // holds any row of the padded image, and a stride more
    parameter integer OFFSET_BITS = 2
) (
    input clk,
    input rst,
    input may_start,  // the rows that are `wanted` are there, and so is room for a burst
    output [ROW_BITS-1:0] wanted,
    output start,
    // Two clocks after `start`, and on
    output reg read,
    output reg padding,
    output reg [OFFSET_BITS-1:0] offset,
    output reg [ROW_BITS-1:0] freed
);
  localparam integer WORDS = GROUPS * GROUP_WORDS, ROW_WORDS = COLUMNS * WORDS;
  localparam integer SPAN = (KERNEL_ROWS - 1) * DILATION_ROWS + 1;
  localparam integer REACH = SPAN > STRIDE_ROWS ? SPAN : STRIDE_ROWS;
  localparam integer BOTTOM = PAD_TOP + ROWS, RIGHT = PAD_LEFT + COLUMNS;
  localparam integer WIDEST =
      (OUTPUT_COLUMNS - 1) * STRIDE_COLUMNS + (KERNEL_COLUMNS - 1) * DILATION_COLUMNS;
  localparam integer X_BITS = $clog2((WIDEST > RIGHT ? WIDEST : RIGHT) + 1);
  localparam integer WORD_BITS = $clog2(WORDS + RUNS * RUN_WORDS);
  localparam integer PHASE_BITS = $clog2(FOLD_CYCLES + 1);
  localparam integer TAP_BEATS = KERNEL_ROWS * KERNEL_COLUMNS * RUN_WORDS;
  localparam HAS_FILLER = FOLDS * FOLD_BEATS > RUNS * TAP_BEATS;

  // The burst that starts next.
  wire first_burst, last_burst, first_repeat, last_repeat, last_row;
  wire [ROW_BITS-1:0] next_top;
  bitspike_rounds #(.COUNT(BURSTS)) bursts (
      .clk(clk), .rst(rst), .advance(start), .first(first_burst), .last(last_burst));
  bitspike_counter #(.COUNT(OUTPUT_ROWS), .STEP(STRIDE_ROWS), .BITS(ROW_BITS)) output_rows (
      .clk(clk), .rst(rst), .advance(start && last_burst), .value(next_top), .last(last_row));
  bitspike_rounds #(.COUNT(REPEATS)) repeats (
      .clk(clk), .rst(rst), .advance(start && last_burst && last_row), .first(first_repeat),
      .last(last_repeat));

  // How many rows of the image lie above one of the padded image.
  function [ROW_BITS-1:0] rows_above(input [ROW_BITS-1:0] row);
    if (row > BOTTOM[ROW_BITS-1:0]) rows_above = ROWS[ROW_BITS-1:0];
    else rows_above = row > PAD_TOP[ROW_BITS-1:0] ? row - PAD_TOP[ROW_BITS-1:0] : 0;
  endfunction

  // Even a row that reads only padding waits for its sample.
  function [ROW_BITS-1:0] rows_for(input [ROW_BITS-1:0] row);
    if (REACH <= PAD_TOP && row + REACH[ROW_BITS-1:0] <= PAD_TOP[ROW_BITS-1:0]) rows_for = 1;
    else rows_for = rows_above(row + REACH[ROW_BITS-1:0]);
  endfunction

  wire [ROW_BITS-1:0] needed = last_row ? ROWS[ROW_BITS-1:0] : rows_for(next_top);
  wire [ROW_BITS-1:0] passed =
      last_row ? ROWS[ROW_BITS-1:0] : rows_above(next_top + STRIDE_ROWS[ROW_BITS-1:0]);
  wire [ROW_BITS-1:0] was_needed =
      next_top == 0 ? 0 : rows_for(next_top - STRIDE_ROWS[ROW_BITS-1:0]);
  wire [ROW_BITS-1:0] was_passed = rows_above(next_top);
  assign wanted = first_repeat && first_burst ? needed - was_needed : 0;

  // The burst in hand.
  reg busy, spent;
  reg [ROW_BITS-1:0] top, oldest, frees;
  wire [PHASE_BITS-1:0] phase;
  wire [WORD_BITS-1:0] word, run, group;
  wire [ROW_BITS-1:0] tap_row;
  wire [X_BITS-1:0] tap_column, left;
  wire last_phase, last_word, last_tap_row, last_tap_column, last_run, last_fold, last_replay;
  wire last_group, last_column, unused_fold, unused_replay, unused_column, unused_left;
  wire reads = busy && phase < FOLD_BEATS[PHASE_BITS-1:0];
  wire next_word = reads && !(HAS_FILLER && spent), next_tap = next_word && last_word;
  wire next_run = next_tap && last_tap_row && last_tap_column;
  wire next_fold = busy && last_phase, next_replay = next_fold && last_fold;
  wire next_group = next_replay && last_replay, next_column = next_group && last_group;
  wire finishes = next_column && last_column;
  assign start = may_start && (!busy || finishes);

  bitspike_counter #(.COUNT(FOLD_CYCLES), .BITS(PHASE_BITS)) phases (
      .clk(clk), .rst(rst), .advance(busy), .value(phase), .last(last_phase));
  bitspike_counter #(.COUNT(RUN_WORDS), .BITS(WORD_BITS)) words (
      .clk(clk), .rst(rst), .advance(next_word), .value(word), .last(last_word));
  bitspike_counter #(.COUNT(KERNEL_ROWS), .STEP(DILATION_ROWS), .BITS(ROW_BITS)) tap_rows (
      .clk(clk), .rst(rst), .advance(next_tap && (ROWS_FIRST == 0 || last_tap_column)),
      .value(tap_row), .last(last_tap_row));
  bitspike_counter #(.COUNT(KERNEL_COLUMNS), .STEP(DILATION_COLUMNS), .BITS(X_BITS)) tap_columns (
      .clk(clk), .rst(rst), .advance(next_tap && (ROWS_FIRST != 0 || last_tap_row)),
      .value(tap_column), .last(last_tap_column));
  bitspike_counter #(.COUNT(RUNS), .STEP(RUN_WORDS), .BITS(WORD_BITS)) runs (
      .clk(clk), .rst(rst), .advance(next_run), .value(run), .last(last_run));
  bitspike_rounds #(.COUNT(FOLDS)) folds (
      .clk(clk), .rst(rst), .advance(next_fold), .first(unused_fold), .last(last_fold));
  bitspike_rounds #(.COUNT(REPLAYS)) replays (
      .clk(clk), .rst(rst), .advance(next_replay), .first(unused_replay), .last(last_replay));
  bitspike_counter #(.COUNT(GROUPS), .STEP(GROUP_WORDS), .BITS(WORD_BITS)) groups (
      .clk(clk), .rst(rst), .advance(next_group), .value(group), .last(last_group));
  bitspike_rounds #(.COUNT(OUTPUT_COLUMNS / BURSTS)) burst_columns (
      .clk(clk), .rst(rst), .advance(next_column), .first(unused_column), .last(last_column));
  bitspike_counter #(.COUNT(OUTPUT_COLUMNS), .STEP(STRIDE_COLUMNS), .BITS(X_BITS)) output_columns (
      .clk(clk), .rst(rst), .advance(next_column), .value(left), .last(unused_left));

  // Above or left of the image, these wrap round to more than it has.
  wire [ROW_BITS-1:0] y = top + tap_row - PAD_TOP[ROW_BITS-1:0];
  wire [X_BITS-1:0] x = left + tap_column - PAD_LEFT[X_BITS-1:0];
  wire [WORD_BITS-1:0] own_word = run + word;
  localparam PADS_ROWS = PAD_TOP > 0 || (OUTPUT_ROWS - 1) * STRIDE_ROWS + SPAN > BOTTOM;
  localparam PADS_COLUMNS = PAD_LEFT > 0 || WIDEST >= RIGHT;

  wire [ROW_BITS-1:0] line = y - oldest;
  wire [WORD_BITS-1:0] pixel_word = group + own_word;
  wire [31:0] place = line * ROW_WORDS + x * WORDS + {{(32 - WORD_BITS) {1'b0}}, pixel_word};

  always @(posedge clk) begin
    busy  <= !rst && (start || busy && !finishes);
    spent <= !rst && !next_replay && (spent || next_run && last_run);
    if (start) begin
      top <= next_top;
      oldest <= last_repeat ? was_passed : 0;
      frees <= last_repeat && last_burst ? passed - was_passed : 0;
    end
    read <= !rst && reads;
    padding <= HAS_FILLER && spent || PADS_ROWS && y >= ROWS[ROW_BITS-1:0] ||
        PADS_COLUMNS && x >= COLUMNS[X_BITS-1:0] ||
        RUNS * RUN_WORDS > GROUP_WORDS && own_word >= GROUP_WORDS[WORD_BITS-1:0];
    offset <= place[OFFSET_BITS-1:0];
    freed <= !rst && finishes ? frees : 0;
  end

  wire unused = &{1'b0, place};
endmodule
