// The streams that a comparator alone does not make.

#include "bitspike/core/rules/gates.h"
#include "bitspike/gpu/steps/streams/arguments.h"
#include "bitspike/gpu/steps/streams/encoder.cl"

// A work-item has a word of a rail. `starts` and `rotations` may be null.
kernel void load_levels(uint items, global const int* levels, global const ulong* in,
                        global ulong* out, global const uint* numbers, Generator of, Cycle cycle,
                        global const uint* starts, global const int* rotations,
                        global const int* missing, uint loading, uint streams, uint rails,
                        uint steps) {
  const uint i = get_global_id(0), words = (of.length + 63) / 64;
  if (i >= items) return;
  const uint at = i / words / rails, stream = at % streams, first = i % words * 64;
  const ulong start = (starts ? starts[stream] : 0) + cycle.first_start +
                      (ulong)(at / streams / steps) * cycle.advance;
  ulong bits = in[i];
  for (uint t = first; bits != 0 && t < min(loading, first + 64); ++t) {
    const uint number =
        rotated(numbers[(start + t) % cycle.period], rotations ? rotations[stream] : 0, of.bits);
    bits &= ~((ulong)is_unloaded(number, abs(levels[at]), missing[t]) << t % 64);
  }
  out[i] = bits;
}

kernel void select_bits(uint items, global const int* levels, global ulong* out, uint length,
                        int bits, uint rails, int is_offset) {
  const uint i = get_global_id(0), words = (length + 63) / 64;
  if (i >= items) return;
  out[i] = selected_rail(levels[i / words / rails], bits, i / words % rails, is_offset, i % words) &
           cycles_of_word(length, i % words);
}
