// Ends a unit: one clock later, its result is the next unit's input.
module bitspike_register #(
    parameter integer WIDTH = 8
) (
    input clk,
    input rst,
    input in_valid,
    input [WIDTH-1:0] in_data,
    output reg out_valid,
    output reg [WIDTH-1:0] out_data
);
  always @(posedge clk) begin
    out_valid <= in_valid && !rst;
    if (in_valid) out_data <= in_data;
  end
endmodule
