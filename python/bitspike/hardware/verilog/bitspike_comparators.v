// This cycle's bit of each level's stream: one where the number is below the magnitude, or if it
// SELECTS, where the two have a one in common. A level has its sign on top. With two RAILS, the bit
// goes to the rail of that sign, or with an OFFSET the second has its complement.
module bitspike_comparators #(
    parameter integer COUNT = 1,
    parameter integer NUMBERS = 1,  // one for all, or COUNT
    parameter integer BITS = 8,
    parameter integer LEVEL_BITS = 10,
    parameter integer RAILS = 2,
    parameter integer SELECTS = 0,
    parameter integer OFFSET = 0
) (
    input [COUNT*LEVEL_BITS-1:0] levels,
    input [NUMBERS*BITS-1:0] numbers,
    output reg [COUNT*RAILS-1:0] bits
);
  localparam integer WIDEST = (LEVEL_BITS > BITS ? LEVEL_BITS : BITS) + 1;

  reg [WIDEST-1:0] number, magnitude;
  reg is_one, is_negative;
  integer i;
  always @*
    for (i = 0; i < COUNT; i = i + 1) begin
      number = {{(WIDEST - BITS) {1'b0}}, numbers[i%NUMBERS*BITS+:BITS]};
      magnitude = {{(WIDEST - LEVEL_BITS + 1) {1'b0}}, levels[i*LEVEL_BITS+:LEVEL_BITS-1]};
      is_negative = RAILS == 2 && levels[(i+1)*LEVEL_BITS-1];
      is_one = SELECTS != 0 ? |(number & magnitude) : number < magnitude;
      bits[i*RAILS+RAILS-1] = OFFSET != 0 ? !is_one : is_one && is_negative;
      bits[i*RAILS] = is_one && !is_negative;
    end
endmodule
