// What a unit keeps for each of the DEPTH beats of a step: `held` is the `next` of the step before.
// It also marks the first and the last of every STEPS steps, as bitspike_rounds does.
module bitspike_state #(
    parameter integer WIDTH = 8,
    parameter integer DEPTH = 1,
    parameter integer STEPS = 0
) (
    input clk,
    input rst,
    input advance,
    input [WIDTH-1:0] next,
    output [WIDTH-1:0] held,
    output first_step,
    output last_step
);
  localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;

  wire [ADDRESS_BITS-1:0] address;
  wire last_beat;
  bitspike_counter #(.COUNT(DEPTH), .BITS(ADDRESS_BITS)) beats (
      .clk(clk), .rst(rst), .advance(advance), .value(address), .last(last_beat));
  bitspike_rounds #(.COUNT(STEPS)) steps (
      .clk(clk), .rst(rst), .advance(advance && last_beat), .first(first_step), .last(last_step));

  generate
    if (DEPTH == 1) begin : in_register
      reg [WIDTH-1:0] kept;
      always @(posedge clk) if (advance) kept <= next;
      assign held = kept;
      wire unused = &{1'b0, address};
    end else begin : in_ram
      wire [ADDRESS_BITS-1:0] following = last_beat ? 0 : address + 1'b1;
      bitspike_ram #(.WIDTH(WIDTH), .DEPTH(DEPTH), .ADDRESS_BITS(ADDRESS_BITS)) ram (
          .clk(clk), .write(advance), .write_address(address), .write_data(next), .read(advance),
          .read_address(following), .read_data(held));
    end
  endgenerate
endmodule
