// Where a synapse is given several spikes in a step, each of its products counts as many.
module bitspike_amounts #(
    parameter integer INPUTS = 1,
    parameter integer BITS   = 2
) (
    input [INPUTS-1:0] products,
    input [INPUTS*BITS-1:0] amounts,
    output reg [INPUTS*BITS-1:0] terms
);
  integer i;
  always @*
    for (i = 0; i < INPUTS; i = i + 1)
      terms[i*BITS+:BITS] = products[i] ? amounts[i*BITS+:BITS] : 0;
endmodule
