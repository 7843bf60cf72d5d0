// Wiring alone: of each of COUNT words, BITS bits from LOW up, with zeros above them.
module bitspike_field #(
    parameter integer COUNT = 1,
    parameter integer IN_BITS = 2,
    parameter integer LOW = 0,
    parameter integer BITS = 1,
    parameter integer OUT_BITS = BITS
) (
    input [COUNT*IN_BITS-1:0] words,
    output reg [COUNT*OUT_BITS-1:0] fields
);
  integer i;
  always @* begin
    fields = 0;
    for (i = 0; i < COUNT; i = i + 1) fields[i*OUT_BITS+:BITS] = words[i*IN_BITS+LOW+:BITS];
  end
endmodule
