// ReLU and clipping in float32: each element is held within LOW to HIGH.
module bitspike_real_clip #(
    parameter integer LANES = 1,
    parameter [31:0] LOW = 0,
    parameter [31:0] HIGH = 32'h7f800000
) (
    input clk,
    input rst,
    input in_valid,
    input [LANES*32-1:0] in_data,
    output out_valid,
    output [LANES*32-1:0] out_data
);
  // Negative reals fall as their bits rise.
  function signed [31:0] rank(input [31:0] value);
    rank = {value[31], value[30:0] ^ {31{value[31]}}};
  endfunction

  reg [LANES*32-1:0] held;
  integer i;
  always @* begin
    held = in_data;
    for (i = 0; i < LANES; i = i + 1) begin
      if (rank(in_data[32*i+:32]) < rank(LOW)) held[32*i+:32] = LOW;
      if (HIGH != 32'h7f800000 && rank(in_data[32*i+:32]) > rank(HIGH)) held[32*i+:32] = HIGH;
    end
  end

  bitspike_register #(.WIDTH(LANES * 32)) result (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(held), .out_valid(out_valid),
      .out_data(out_data));
endmodule
