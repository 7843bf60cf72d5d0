// Logic alone: what each stream counts in this cycle, from -1 to 1.
module bitspike_signs #(
    parameter integer LANES = 1,
    parameter integer RAILS = 1,
    parameter integer BIPOLAR = 0
) (
    input [LANES*RAILS-1:0] bits,
    output reg [2*LANES-1:0] counts
);
  reg up, down;
  integer i;
  always @*
    for (i = 0; i < LANES; i = i + 1) begin
      up = bits[i*RAILS];
      down = RAILS == 2 ? bits[i*RAILS+RAILS-1] : BIPOLAR != 0 && !up;
      counts[2*i+:2] = {down && !up, down != up};
    end
endmodule
