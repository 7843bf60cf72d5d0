// Marks the first and the last of every COUNT advances. A COUNT of 0 has one first, and no last.
module bitspike_rounds #(
    parameter integer COUNT = 2
) (
    input  clk,
    input  rst,
    input  advance,
    output first,
    output last
);
  localparam integer BITS = COUNT > 1 ? $clog2(COUNT) : 1;

  wire [BITS-1:0] value;
  wire wraps;
  bitspike_counter #(.COUNT(COUNT > 0 ? COUNT : 2), .BITS(BITS)) counter (
      .clk(clk), .rst(rst), .advance(advance && (COUNT > 0 || first)), .value(value), .last(wraps));

  assign first = value == 0;
  assign last  = COUNT > 0 && wraps;
endmodule
