// The AXI-Stream port that takes weights. From their first beat to their `tlast` it is `busy`, and
// the network is held in reset.
module bitspike_loader (
    input clk,
    input rst_n,
    input [31:0] tdata,
    input tvalid,
    output tready,
    input tlast,
    output busy,
    output rewind,
    output reg load,
    output reg [31:0] load_data
);
  reg expects_more, settles;
  assign tready = rst_n;
  assign busy   = expects_more || load || settles;

  reg was_last;
  assign rewind = !rst_n || load && was_last;

  always @(posedge clk) begin
    load <= rst_n && tvalid;
    load_data <= tdata;
    was_last <= tlast;
    settles <= rst_n && load;
    expects_more <= rst_n && (tvalid ? !tlast : expects_more);
  end
endmodule
