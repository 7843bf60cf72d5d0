// COUNT copies of a small table, as logic.
module bitspike_table #(
    parameter integer COUNT = 1,
    parameter integer INDEX_BITS = 1,
    parameter integer BITS = 1,
    parameter FILE = ""
) (
    input [COUNT*INDEX_BITS-1:0] indices,
    output [COUNT*BITS-1:0] entries
);
  reg [BITS-1:0] words[0:(1<<INDEX_BITS)-1];
  initial if (|FILE) $readmemh(FILE, words);

  genvar i;
  generate
    for (i = 0; i < COUNT; i = i + 1) begin : copy
      assign entries[i*BITS+:BITS] = words[indices[i*INDEX_BITS+:INDEX_BITS]];
    end
  endgenerate
endmodule
