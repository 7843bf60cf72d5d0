// COUNT generators of numbers, each of which moves on in the clocks in which it `steps`.
//
// Each is an LFSR with these TAPS, or without taps a counter to PERIOD. A counter's number is in
// the table of FILE, or else the XOR of the COLUMNS of its ones, as Sobol's and a ramp's are.
//
// A pass begins with the seeds if it `restarts`. Otherwise it begins where the step before left
// off: SAVED passes in turn have states of their own, and a step goes through those LAPS times.
module bitspike_generators #(
    parameter integer COUNT = 1,
    parameter integer BITS = 8,
    parameter integer STATE_BITS = 8,
    parameter [STATE_BITS-1:0] TAPS = 0,
    parameter integer GALOIS = 0,
    parameter integer WITH_ZERO = 1,
    parameter integer PERIOD = 256,
    parameter [STATE_BITS*BITS-1:0] COLUMNS = 0,
    parameter FILE = "",
    parameter [BITS-1:0] XOR = 0,
    parameter integer TURN_BITS = 0,  // above each seed: how far its numbers are rotated
    parameter integer SAVED = 0,
    parameter integer LAPS = 1
) (
    input clk,
    input rst,
    input active,
    input opens,
    input closes,
    input restarts,
    input [COUNT-1:0] steps,
    input [COUNT*(STATE_BITS+TURN_BITS)-1:0] seeds,
    output reg [COUNT*BITS-1:0] numbers
);
  localparam integer SEED_BITS = STATE_BITS + TURN_BITS, LAST = PERIOD - 1;

  function [STATE_BITS-1:0] stepped(input [STATE_BITS-1:0] state);
    reg [STATE_BITS-1:0] kept;
    reg feedback;
    begin
      kept = GALOIS != 0 ? state >> 1 : state << 1;
      feedback = (GALOIS != 0 ? state[0] : ^(state & TAPS)) ^ (WITH_ZERO != 0 && kept == 0);
      if (TAPS == 0) stepped = state == LAST[STATE_BITS-1:0] ? 0 : state + 1'b1;
      else stepped = kept ^ (!feedback ? 0 : GALOIS != 0 ? TAPS : 1);
    end
  endfunction

  function [BITS-1:0] mixed(input [STATE_BITS-1:0] state);
    integer k;
    begin
      mixed = 0;
      for (k = 0; k < STATE_BITS; k = k + 1) if (state[k]) mixed = mixed ^ COLUMNS[k*BITS+:BITS];
    end
  endfunction

  reg [COUNT*STATE_BITS-1:0] running, states, next;
  wire [COUNT*STATE_BITS-1:0] saved;
  integer i;
  always @* begin
    states = SAVED > 0 && opens ? saved : running;
    for (i = 0; i < COUNT; i = i + 1) begin
      if (restarts) states[i*STATE_BITS+:STATE_BITS] = seeds[i*SEED_BITS+:STATE_BITS];
      next[i*STATE_BITS+:STATE_BITS] =
          steps[i] ? stepped(states[i*STATE_BITS+:STATE_BITS]) : states[i*STATE_BITS+:STATE_BITS];
    end
  end
  always @(posedge clk) if (active) running <= next;

  wire last_lap, unused_lap;
  bitspike_state #(
      .WIDTH(COUNT * STATE_BITS), .DEPTH(SAVED > 0 ? SAVED : 1), .STEPS(LAPS)
  ) between_steps (
      .clk(clk), .rst(rst), .advance(active && closes), .next(last_lap ? next : saved),
      .held(saved), .first_step(unused_lap), .last_step(last_lap));

  wire [COUNT*BITS-1:0] plain;
  genvar g;
  generate
    if (|FILE) begin : listed
      bitspike_table #(
          .COUNT(COUNT), .INDEX_BITS(STATE_BITS), .BITS(BITS), .FILE(FILE)
      ) numbers_of (
          .indices(states), .entries(plain));
    end else if (TAPS != 0) begin : top_bits
      bitspike_field #(
          .COUNT(COUNT), .IN_BITS(STATE_BITS), .LOW(STATE_BITS - BITS), .BITS(BITS)
      ) numbers_of (
          .words(states), .fields(plain));
    end else begin : linear
      for (g = 0; g < COUNT; g = g + 1) begin : generator
        assign plain[g*BITS+:BITS] = mixed(states[g*STATE_BITS+:STATE_BITS]);
      end
    end
  endgenerate

  reg [BITS-1:0] number;
  integer j, b;
  always @*
    for (j = 0; j < COUNT; j = j + 1) begin
      number = plain[j*BITS+:BITS] ^ XOR;
      for (b = 0; b < TURN_BITS; b = b + 1)
        if (seeds[j*SEED_BITS+STATE_BITS+b])
          number = number << (1 << b) | number >> BITS - (1 << b);
      numbers[j*BITS+:BITS] = number;
    end
endmodule
