// The largest of every TAPS beats, of signed integers or of REALS.
module bitspike_maximum #(
    parameter integer LANES = 1,
    parameter integer BITS  = 8,
    parameter integer TAPS  = 4,
    parameter integer REALS = 0
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*BITS-1:0] in_data,
    output reg out_valid,
    output reg [LANES*BITS-1:0] out_data
);
  // Negative reals fall as their bits rise.
  function signed [BITS-1:0] rank(input [BITS-1:0] value);
    rank = {value[BITS-1], value[BITS-2:0] ^ {(BITS - 1) {REALS != 0 && value[BITS-1]}}};
  endfunction

  wire first, last;
  bitspike_rounds #(.COUNT(TAPS)) taps (
      .clk(clk), .rst(rst), .advance(in_valid), .first(first), .last(last));

  reg [LANES*BITS-1:0] largest;
  integer i;
  always @* begin
    largest = out_data;
    for (i = 0; i < LANES; i = i + 1)
      if (first || rank(in_data[i*BITS+:BITS]) > rank(out_data[i*BITS+:BITS]))
        largest[i*BITS+:BITS] = in_data[i*BITS+:BITS];
  end

  always @(posedge clk) begin
    out_valid <= !rst && in_valid && last;
    if (in_valid) out_data <= largest;
  end
endmodule
