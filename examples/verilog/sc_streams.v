// COUNT split-unipolar streams. Each has a level, an LFSR and a comparator of its own.
module sc_streams #(
    parameter COUNT = 4,
    parameter BITS = 8,
    parameter [BITS-1:0] TAPS = 8'b1011_1000
) (
    input clock,
    // Stores the level and the seed of one stream.
    input write,
    input [31:0] address,
    input signed [BITS+1:0] level,  // from -2^BITS to 2^BITS
    input [BITS-1:0] seed,
    // The next edge puts out cycle 0, which the seeds give. Nothing moves without `start` or `run`.
    input start,
    input run,
    output reg [COUNT-1:0] positive,
    output reg [COUNT-1:0] negative
);
  reg [COUNT-1:0] signs;
  reg [BITS:0] magnitudes[0:COUNT-1];
  reg [BITS-1:0] seeds[0:COUNT-1];
  reg [BITS-1:0] states[0:COUNT-1];

  always @(posedge clock)
    if (write) begin
      signs[address] <= level < 0;
      magnitudes[address] <= level < 0 ? -level : level;
      seeds[address] <= seed;
    end

  integer i;
  reg [BITS-1:0] state;
  reg [COUNT-1:0] ones;

  always @(posedge clock)
    if (start || run) begin
      for (i = 0; i < COUNT; i = i + 1) begin
        state = start ? seeds[i] : states[i];
        ones[i] = state < magnitudes[i];
        // A Fibonacci register. The NOR puts in the state zero, for a period of 2^BITS.
        states[i] <= {state[BITS-2:0], ^(state & TAPS) ^ ~|state[BITS-2:0]};
      end
      positive <= ones & ~signs;
      negative <= ones & signs;
    end
endmodule
