// The two rails that meet the weights, the first of all inputs below the second. With one of
// IN_RAILS, the second is empty or the COMPLEMENT. Neither has a one unless its input is `live`.
module bitspike_rails #(
    parameter integer COUNT = 1,
    parameter integer IN_RAILS = 1,
    parameter integer COMPLEMENT = 0,
    parameter integer RUN = 1  // the inputs that are padding together
) (
    input [COUNT*IN_RAILS-1:0] bits,
    input [COUNT/RUN-1:0] padding,
    output reg [2*COUNT-1:0] rails
);
  integer i;
  always @*
    for (i = 0; i < COUNT; i = i + 1) begin
      rails[i] = !padding[i/RUN] && bits[i*IN_RAILS];
      rails[COUNT+i] = !padding[i/RUN] &&
          (IN_RAILS == 2 ? bits[i*IN_RAILS+IN_RAILS-1] : COMPLEMENT != 0 && !bits[i*IN_RAILS]);
    end
endmodule
