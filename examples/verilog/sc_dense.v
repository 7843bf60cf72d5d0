// A stochastic dense layer: split-unipolar streams, AND gates and exact counters.
//
// Write the operands, then raise `start` for one cycle and `run` for the rest of the length. Cycle t
// of the streams reaches `cycle_counts` after t + 2 edges, and is in `counts` one edge later.
module sc_dense #(
    parameter INPUTS = 4,
    parameter OUTPUTS = 2,
    parameter INPUT_BITS = 8,
    parameter WEIGHT_BITS = 8,
    parameter INPUT_TAPS = 8'b1011_1000,
    parameter WEIGHT_TAPS = 8'b1011_1000,
    parameter CYCLE_WIDTH = 3,
    parameter COUNT_WIDTH = 12
) (
    input clock,
    input [31:0] address,  // of an input, or of the weight on it
    input write_input,
    input [INPUT_BITS+1:0] input_level,
    input [INPUT_BITS-1:0] input_seed,
    input [OUTPUTS-1:0] write_weight,  // a bit for each neuron
    input [WEIGHT_BITS+1:0] weight_level,
    input [WEIGHT_BITS-1:0] weight_seed,
    input start,
    input run,
    // From the lowest bits up: each neuron's positive count, then each one's negative count.
    output [2*OUTPUTS*CYCLE_WIDTH-1:0] cycle_counts,
    output [OUTPUTS*COUNT_WIDTH-1:0] counts
);
  function [CYCLE_WIDTH-1:0] ones_in(input [INPUTS-1:0] products);
    integer i;
    begin
      ones_in = 0;
      for (i = 0; i < INPUTS; i = i + 1) ones_in = ones_in + products[i];
    end
  endfunction

  // Whether the streams, and then the cycle's counts, hold a cycle; and whether it is the first.
  reg [1:0] valid, first;
  always @(posedge clock) begin
    valid <= {valid[0], start || run};
    first <= {first[0], start};
  end

  wire [INPUTS-1:0] x_positive, x_negative;
  sc_streams #(
      .COUNT(INPUTS),
      .BITS (INPUT_BITS),
      .TAPS (INPUT_TAPS)
  ) inputs (
      .clock(clock),
      .write(write_input),
      .address(address),
      .level(input_level),
      .seed(input_seed),
      .start(start),
      .run(run),
      .positive(x_positive),
      .negative(x_negative)
  );

  genvar n;
  for (n = 0; n < OUTPUTS; n = n + 1) begin : neuron
    wire [INPUTS-1:0] w_positive, w_negative;
    sc_streams #(
        .COUNT(INPUTS),
        .BITS (WEIGHT_BITS),
        .TAPS (WEIGHT_TAPS)
    ) weights (
        .clock(clock),
        .write(write_weight[n]),
        .address(address),
        .level(weight_level),
        .seed(weight_seed),
        .start(start),
        .run(run),
        .positive(w_positive),
        .negative(w_negative)
    );

    reg [CYCLE_WIDTH-1:0] up, down;
    reg [COUNT_WIDTH-1:0] total;
    always @(posedge clock) begin
      if (valid[0]) begin
        up   <= ones_in(x_positive & w_positive | x_negative & w_negative);
        down <= ones_in(x_positive & w_negative | x_negative & w_positive);
      end
      if (valid[1]) total <= (first[1] ? 0 : total) + up - down;
    end

    assign cycle_counts[n*CYCLE_WIDTH+:CYCLE_WIDTH] = up;
    assign cycle_counts[(OUTPUTS+n)*CYCLE_WIDTH+:CYCLE_WIDTH] = down;
    assign counts[n*COUNT_WIDTH+:COUNT_WIDTH] = total;
  end
endmodule
