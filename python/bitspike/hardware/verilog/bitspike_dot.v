// For each of FILTERS, the sum of its INPUTS weights times the inputs. All are signed.
module bitspike_dot #(
    parameter integer FILTERS = 1,
    parameter integer INPUTS = 1,
    parameter integer INPUT_BITS = 8,
    parameter integer WEIGHT_BITS = 8,
    parameter integer OUT_BITS = 16
) (
    input clk,
    input rst,
    input in_valid,
    input [INPUTS*INPUT_BITS-1:0] in_data,
    input [FILTERS*INPUTS*WEIGHT_BITS-1:0] weights,
    output out_valid,
    output [FILTERS*OUT_BITS-1:0] out_data
);
  function [OUT_BITS-1:0] dot(input [INPUTS*INPUT_BITS-1:0] x, input [INPUTS*WEIGHT_BITS-1:0] w);
    integer i;
    reg signed [OUT_BITS-1:0] sum;
    begin
      sum = 0;
      for (i = 0; i < INPUTS; i = i + 1)
        sum = sum + $signed(x[i*INPUT_BITS+:INPUT_BITS]) * $signed(w[i*WEIGHT_BITS+:WEIGHT_BITS]);
      dot = sum;
    end
  endfunction

  wire [FILTERS*OUT_BITS-1:0] sums;
  genvar f;
  generate
    for (f = 0; f < FILTERS; f = f + 1) begin : filter
      assign sums[f*OUT_BITS+:OUT_BITS] =
          dot(in_data, weights[f*INPUTS*WEIGHT_BITS+:INPUTS*WEIGHT_BITS]);
    end
  endgenerate

  bitspike_register #(.WIDTH(FILTERS * OUT_BITS)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(sums), .out_valid(out_valid),
      .out_data(out_data));
endmodule
