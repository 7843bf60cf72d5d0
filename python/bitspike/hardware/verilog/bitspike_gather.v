// Makes one word of every BEATS beats, the first lowest, and shows it for CYCLES clocks.
module bitspike_gather #(
    parameter integer WIDTH  = 8,
    parameter integer BEATS  = 2,
    parameter integer CYCLES = 1
) (
    input clk,
    input rst,
    input in_valid,
    input [WIDTH-1:0] in_data,
    output reg out_valid,
    output reg [BEATS*WIDTH-1:0] out_data
);
  wire last_beat, last_cycle, unused_beat, unused_cycle;
  bitspike_rounds #(.COUNT(BEATS)) beats (
      .clk(clk), .rst(rst), .advance(in_valid), .first(unused_beat), .last(last_beat));
  bitspike_rounds #(.COUNT(CYCLES)) cycles (
      .clk(clk), .rst(rst), .advance(out_valid), .first(unused_cycle), .last(last_cycle));

  // A word that is shown for one clock can be shifted in where it stands.
  reg  [BEATS*WIDTH-1:0] earlier;
  wire [(BEATS+1)*WIDTH-1:0] both = {in_data, CYCLES == 1 ? out_data : earlier};
  wire [BEATS*WIDTH-1:0] shifted = both[(BEATS+1)*WIDTH-1:WIDTH];

  always @(posedge clk) begin
    out_valid <= !rst && (in_valid && last_beat || out_valid && !last_cycle);
    if (in_valid) earlier <= shifted;
    if (in_valid && (last_beat || CYCLES == 1)) out_data <= shifted;
  end

  wire unused = &{1'b0, both};
endmodule
