// Runs sc_dense on the levels and seeds in the working folder, and dumps what it counts.
// The design must be split-unipolar, with Fibonacci LFSRs that have zero and compare all their bits.
module testbench;
  `include "parameters.vh"
  localparam LATENCY = 2;

  reg [LEVELS_WIDTH-1:0] levels[0:LEVELS_DEPTH-1];
  reg [SEEDS_WIDTH-1:0] seeds[0:SEEDS_DEPTH-1];
  reg [WEIGHT_LEVELS_WIDTH-1:0] weight_levels[0:WEIGHT_LEVELS_DEPTH-1];
  reg [WEIGHT_SEEDS_WIDTH-1:0] weight_seeds[0:WEIGHT_SEEDS_DEPTH-1];
  reg [CYCLE_COUNTS_WIDTH-1:0] seen_cycle_counts[0:SAMPLES*(LATENCY+LENGTH)*2*OUTPUTS-1];
  reg [COUNTS_WIDTH-1:0] seen_counts[0:COUNTS_DEPTH-1];

  reg clock = 0, write_input = 0, start = 0, run = 0;
  reg [OUTPUTS-1:0] write_weight = 0;
  integer sample, cycle, neuron, address, i, seen = 0;
  wire [2*OUTPUTS*CYCLE_COUNTS_WIDTH-1:0] cycle_counts;
  wire [OUTPUTS*COUNTS_WIDTH-1:0] counts;

  sc_dense #(
      .INPUTS(INPUTS),
      .OUTPUTS(OUTPUTS),
      .INPUT_BITS(INPUT_LFSR_BITS),
      .WEIGHT_BITS(WEIGHT_LFSR_BITS),
      .INPUT_TAPS(INPUT_LFSR_TAPS),
      .WEIGHT_TAPS(WEIGHT_LFSR_TAPS),
      .CYCLE_WIDTH(CYCLE_COUNTS_WIDTH),
      .COUNT_WIDTH(COUNTS_WIDTH)
  ) layer (
      .clock(clock),
      .address(address),
      .write_input(write_input),
      .input_level(levels[sample*INPUTS+address]),
      .input_seed(seeds[sample*INPUTS+address]),
      .write_weight(write_weight),
      .weight_level(weight_levels[neuron*INPUTS+address]),
      .weight_seed(weight_seeds[neuron*INPUTS+address]),
      .start(start),
      .run(run),
      .cycle_counts(cycle_counts),
      .counts(counts)
  );

  task tick;
    begin
      #5 clock = 1;
      #5 clock = 0;
    end
  endtask

  initial begin
    $readmemh("levels.hex", levels);
    $readmemh("seeds.hex", seeds);
    $readmemh("weight_levels.hex", weight_levels);
    $readmemh("weight_seeds.hex", weight_seeds);

    for (neuron = 0; neuron < OUTPUTS; neuron = neuron + 1) begin
      write_weight[neuron] = 1;
      for (address = 0; address < INPUTS; address = address + 1) tick;
      write_weight[neuron] = 0;
    end

    for (sample = 0; sample < SAMPLES; sample = sample + 1) begin
      write_input = 1;
      for (address = 0; address < INPUTS; address = address + 1) tick;
      write_input = 0;

      for (cycle = 0; cycle < LATENCY + LENGTH; cycle = cycle + 1) begin
        for (i = 0; i < 2 * OUTPUTS; i = i + 1) begin
          seen_cycle_counts[seen] = cycle_counts[i*CYCLE_COUNTS_WIDTH+:CYCLE_COUNTS_WIDTH];
          seen = seen + 1;
        end
        start = cycle == 0;
        run   = cycle > 0 && cycle < LENGTH;
        tick;
      end
      for (i = 0; i < OUTPUTS; i = i + 1)
        seen_counts[sample*OUTPUTS+i] = counts[i*COUNTS_WIDTH+:COUNTS_WIDTH];
    end

    $writememh("seen_cycle_counts.hex", seen_cycle_counts);
    $writememh("seen_counts.hex", seen_counts);
    $finish;
  end
endmodule
