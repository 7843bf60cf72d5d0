#include "bitspike/core/rules/floats.h"

// Each element of each sequence has `steps` results and then `longest` of the state to make. A
// work-item makes DELAYED_ROWS of them.
kernel void delay(uint items, global const uint* restrict in, global const int* ages,
                  global const uint* restrict pending, global uint* restrict out,
                  global uint* restrict next, uint size, int steps, int longest, int is_real) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint parts = (steps + longest + DELAYED_ROWS - 1) / DELAYED_ROWS;
  const uint element = i % size, sequence = i / size / parts;
  const uint row_at = sequence * steps * size + element;
  const uint state_at = sequence * longest * size + element;
  const int age = ages[element], first = i / size % parts * DELAYED_ROWS;
  uint bits[DELAYED_ROWS];
#pragma unroll
  for (int j = 0; j < DELAYED_ROWS; ++j) {
    const int step = min(first + j, steps + longest - 1);
    const int from = step - (step < steps ? age : longest);
    bits[j] =
        *(from < 0 ? pending + (state_at + (longest + from) * size) : in + (row_at + from * size));
    if (is_real && from >= 0 && from != step) bits[j] = as_uint(canonical(as_float(bits[j])));
  }
#pragma unroll
  for (int j = 0; j < DELAYED_ROWS; ++j) {
    const int step = first + j;
    if (step < steps) {
      out[row_at + step * size] = bits[j];
    } else if (step < steps + longest) {
      next[state_at + (step - steps) * size] = bits[j];
    }
  }
}
