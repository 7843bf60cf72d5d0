// Wiring alone: COUNT words, each of a low field and a high one.
module bitspike_pair #(
    parameter integer COUNT = 1,
    parameter integer LOW_BITS = 1,
    parameter integer HIGH_BITS = 1
) (
    input [COUNT*LOW_BITS-1:0] low,
    input [COUNT*HIGH_BITS-1:0] high,
    output reg [COUNT*(LOW_BITS+HIGH_BITS)-1:0] words
);
  localparam integer BITS = LOW_BITS + HIGH_BITS;

  integer i;
  always @*
    for (i = 0; i < COUNT; i = i + 1)
      words[i*BITS+:BITS] = {high[i*HIGH_BITS+:HIGH_BITS], low[i*LOW_BITS+:LOW_BITS]};
endmodule
