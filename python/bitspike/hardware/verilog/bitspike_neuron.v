// One step of one integer neuron: the current, the voltage, firing, and the reset.
//
// Leaks and gains have SHIFT bits behind their point. RESET is 0 for v_reset, 1 to subtract the
// threshold, and 2 to subtract it in the next step. An integrator has no MAX_SPIKES.
module bitspike_neuron #(
    parameter integer IN_BITS = 16,
    parameter integer BITS = 16,
    parameter integer FACTOR_BITS = 18,
    parameter integer SHIFT = 16,
    parameter integer FLOORS = 0,
    parameter integer WRAPS = 0,
    parameter integer HAS_CURRENT = 0,
    parameter integer MAX_SPIKES = 1,
    parameter integer SPIKE_BITS = 1,
    parameter integer FIRES_AT_THRESHOLD = 0,
    parameter integer RESET = 0,
    parameter integer WAIT_BITS = 1
) (
    input signed [IN_BITS-1:0] drive,
    input signed [FACTOR_BITS-1:0] current_leak,
    input signed [FACTOR_BITS-1:0] current_gain,
    input signed [FACTOR_BITS-1:0] leak,
    input signed [FACTOR_BITS-1:0] gain,
    input signed [BITS-1:0] v_leak,
    input signed [BITS-1:0] v_reset,
    input signed [BITS-1:0] v_floor,
    input signed [BITS-1:0] threshold,
    input [WAIT_BITS-1:0] refractory,
    input signed [BITS-1:0] was_current,
    input signed [BITS-1:0] was_voltage,
    input [SPIKE_BITS-1:0] was_spikes,
    input [WAIT_BITS-1:0] was_waiting,
    output signed [BITS-1:0] current,
    output signed [BITS-1:0] voltage,
    output [SPIKE_BITS-1:0] spikes,
    output [WAIT_BITS-1:0] waiting
);
  localparam integer WIDE = (IN_BITS > BITS ? IN_BITS : BITS) + FACTOR_BITS + SPIKE_BITS + 2;
  localparam [WIDE-1:0] MOST = {{(WIDE - SPIKE_BITS) {1'b0}}, MAX_SPIKES[SPIKE_BITS-1:0]};

  function signed [WIDE-1:0] wide(input [BITS-1:0] value);
    wide = {{(WIDE - BITS) {value[BITS-1]}}, value};
  endfunction

  wire signed [WIDE-1:0] current_loss = -(was_current * current_leak);
  wire signed [WIDE-1:0] current_rise = drive * current_gain;
  wire [WIDE-1:0] lost_current, gained_current, leaked, gained;
  bitspike_round #(.BITS(WIDE), .FLOORS(FLOORS)) of_current[1:0] (
      .value({current_loss, current_rise}), .shift(SHIFT[6:0]),
      .rounded({lost_current, gained_current}));
  bitspike_overflow #(.IN_BITS(WIDE), .OUT_BITS(BITS), .WRAPS(WRAPS)) current_register (
      .value(wide(was_current) + lost_current + gained_current), .held(current));

  wire awake = was_waiting == 0;
  wire signed [BITS:0] gap = {v_leak[BITS-1], v_leak} - {was_voltage[BITS-1], was_voltage};
  wire signed [WIDE-1:0] leaking = gap * leak, by_current = current * gain, by_drive = drive * gain;
  wire signed [WIDE-1:0] owed = $signed({1'b0, was_spikes}) * threshold;
  wire signed [BITS-1:0] charged;
  bitspike_round #(.BITS(WIDE), .FLOORS(FLOORS)) of_voltage[1:0] (
      .value({leaking, HAS_CURRENT != 0 ? by_current : by_drive}), .shift(SHIFT[6:0]),
      .rounded({leaked, gained}));
  wire [WIDE-1:0] exact =
      wide(was_voltage) + (awake ? leaked + gained : 0) - (RESET == 2 ? owed : 0);
  bitspike_overflow #(.IN_BITS(WIDE), .OUT_BITS(BITS), .WRAPS(WRAPS)) voltage_register (
      .value(exact), .held(charged));

  wire over = FIRES_AT_THRESHOLD != 0 ? charged >= threshold : charged > threshold;
  wire fires = MAX_SPIKES > 0 && awake && over;
  wire [BITS-2:0] excess = FIRES_AT_THRESHOLD != 0 ? charged[BITS-2:0] : charged[BITS-2:0] - 1'b1;
  wire [WIDE-1:0] wholes = {{(WIDE - BITS + 1) {1'b0}}, excess / threshold[BITS-2:0]};
  assign spikes = !fires ? 0 : MAX_SPIKES == 1 ? 1 : wholes > MOST ? MOST[SPIKE_BITS-1:0]
      : wholes[SPIKE_BITS-1:0];

  wire [BITS+SPIKE_BITS-1:0] spent = spikes * $unsigned(threshold);
  wire signed [BITS-1:0] reset =
      RESET == 0 && fires ? v_reset : RESET == 1 ? charged - spent[BITS-1:0] : charged;
  assign voltage = reset < v_floor ? v_floor : reset;
  assign waiting = fires ? refractory : awake ? 0 : was_waiting - 1'b1;

  wire unused = &{1'b0, spent};
endmodule
