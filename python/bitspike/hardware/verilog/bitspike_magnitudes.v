// Signed levels as a sign above a magnitude, which one comparator takes for both rails.
module bitspike_magnitudes #(
    parameter integer LANES = 1,
    parameter integer BITS  = 8
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*BITS-1:0] in_data,
    output out_valid,
    output [LANES*BITS-1:0] out_data
);
  reg [LANES*BITS-1:0] split;
  integer i;
  always @* begin
    split = in_data;
    for (i = 0; i < LANES; i = i + 1)
      if (in_data[(i+1)*BITS-1]) split[i*BITS+:BITS-1] = -in_data[i*BITS+:BITS-1];
  end

  bitspike_register #(.WIDTH(LANES * BITS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(split), .out_valid(out_valid),
      .out_data(out_data));
endmodule
