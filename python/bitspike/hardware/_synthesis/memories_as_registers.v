// For timing only. A black box has no paths, so each input of a memory ends in a flip-flop, and
// each output comes from one.
module bitspike_ram #(
    parameter WIDTH = 8,
    parameter DEPTH = 2,
    parameter PARTS = 1,
    parameter ADDRESS_BITS = 1
) (
    input clk,
    input [PARTS-1:0] write,
    input [ADDRESS_BITS-1:0] write_address,
    input [WIDTH/PARTS-1:0] write_data,
    input read,
    input [ADDRESS_BITS-1:0] read_address,
    output reg [WIDTH-1:0] read_data
);
  (* keep *) reg [PARTS+WIDTH/PARTS+2*ADDRESS_BITS:0] taken;
  always @(posedge clk) taken <= {write, write_address, write_data, read, read_address};
  always @(posedge clk) read_data <= 0;
endmodule

module bitspike_rom #(
    parameter WIDTH = 8,
    parameter DEPTH = 2,
    parameter ADDRESS_BITS = 1,
    parameter FILE = ""
) (
    input clk,
    input read,
    input [ADDRESS_BITS-1:0] read_address,
    output reg [WIDTH-1:0] read_data
);
  (* keep *) reg [ADDRESS_BITS:0] taken;
  always @(posedge clk) taken <= {read, read_address};
  always @(posedge clk) read_data <= 0;
endmodule
