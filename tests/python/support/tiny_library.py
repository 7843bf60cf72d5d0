"""A Liberty file of three cells, with round figures."""

LIBRARY = """library (tiny) {
  capacitive_load_unit (1, ff); voltage_unit : "1V"; nom_voltage : 2.0;
  power_lut_template (by_load) { variable_1 : total_output_net_capacitance; index_1 ("0, 10"); }
  cell (nor) { area : 0.5;
    pin (A) { direction : input; } pin (B) { direction : input; }
    pin (Y) { direction : output; function : "!(A+B)"; } }
  cell (nand) { area : 1.5;
    pin (A) { direction : input; capacitance : 1; } pin (B) { direction : input; capacitance : 3; }
    pin (Y) { direction : output; function : "(A B)'";
      internal_power () {
        rise_power (by_load) { values ("2, 12"); } fall_power (by_load) { values ("4, 4"); } } } }
  cell (dff) { area : 9; ff (S, SN) { clocked_on : "C"; next_state : "D"; }
    pin (C) { direction : input; capacitance : 2;
      internal_power () { power (scalar) { values ("7"); } } }
    pin (D) { direction : input; capacitance : 1; }
    pin (Q) { direction : output; function : "S"; } }
}"""
