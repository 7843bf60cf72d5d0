// Streams from generators of their own.
//
// A shared sequence lies in *lines* of bits, each one period and the start of the next, so that 64
// cycles from any start are a plain window. The lines are the numbers' bit planes, or else ready
// streams by rotation and level.

#include "bitspike/core/rules/levels.h"
#include "bitspike/gpu/steps/streams/arguments.h"
#include "bitspike/gpu/steps/streams/encoder.cl"

static inline ulong window_of(global const ulong* line, uint start) {
  line += start / 64;
  return line[0] >> start % 64 | line[1] << 1 << (63 - start % 64);
}

// A rotation only changes which plane has which place value.
static inline ulong compare_planes(global const ulong* planes, uint line_words, uint bits,
                                   uint rotation, uint start, uint level) {
  ulong less = 0;
  for (uint bit = 0; bit < bits; ++bit) {
    const uint plane = bit >= rotation ? bit - rotation : bit + bits - rotation;
    const ulong zeros = ~window_of(planes + plane * line_words, start);
    less = level >> bit & 1 ? less | zeros : less & zeros;
  }
  return level >> bits ? ~0UL : less;
}

kernel void tabulate_lines(uint items, global const ulong* planes, global ulong* out,
                           uint line_words, uint bits) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint levels = (1U << bits) + 1, line = i / line_words, word = i % line_words;
  out[i] = compare_planes(planes, line_words, bits, line / levels, 64 * word, line % levels);
}

static inline ulong word_of_stream(Generator generator, global const ulong* lines, Cycle cycle,
                                   uint start, uint rotation, uint2 moment, uint level, uint word) {
  if (generator.kind == from_philox) {
    const uint second_level = cycles_in(generator, 2 * word + 1) ? level : 0;
    return upsample(philox_block(generator, start, moment, 2 * word + 1, second_level),
                    philox_block(generator, start, moment, 2 * word, level));
  }
  uint at = start + 64 * word;
  if (at >= cycle.period) at -= cycle.period;
  if (at >= cycle.period) at %= cycle.period;
  if (generator.kind == from_streams) {
    return window_of(lines + ((rotation << generator.bits) + rotation + level) * cycle.line_words,
                     at);
  }
  return compare_planes(lines, cycle.line_words, generator.bits, rotation, at, level);
}

// A work-item makes one of the `parts` of a stream: up to four words, a whole sector of memory.
// At most one of its rails has any ones.
// `starts` and `rotations` may be null.
kernel void generate(uint items, global const int* levels, global ulong* out, Generator generator,
                     global const ulong* lines, Cycle cycle, global const uint* starts,
                     global const int* rotations, uint streams, uint rails, int rails_first,
                     uint parts, Numbering numbering) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint words = (generator.length + 63) / 64;
  // Divisions are most of the work, so none is made in vain.
  const uint index = parts == 1 ? i : i / parts, first = 4 * (i - index * parts);
  const uint row = index / streams, stream = index - row * streams;
  uint2 moment = 0;
  if (generator.kind == from_philox || cycle.advance != 0) moment = moment_of(numbering, row);
  const int signed_level = levels[index];
  const uint level =
      min(rails == 2 ? abs(signed_level) : (uint)relu_level(signed_level), 1U << generator.bits);
  const uint rotation = rotations ? rotations[stream] : 0;
  uint start = starts ? starts[stream] : (generator.kind == from_philox ? stream : 0);
  if (cycle.advance != 0) {
    const ulong samples = moment.x - numbering.first_sample;
    start += (cycle.first_start + samples * cycle.advance) % cycle.period;
  }

  out += (rails_first ? (index - stream) * rails + stream : index * rails) * words;
  const uint second = (rails_first ? streams : 1) * words;
  ulong made[4];
#pragma unroll
  for (uint k = 0; k < 4; ++k) {
    if (first + k >= words) break;
    made[k] = word_of_stream(generator, lines, cycle, start, rotation, moment, level, first + k) &
              cycles_of_word(generator.length, first + k);
  }
  for (uint rail = 0; rail < rails; ++rail, out += second) {
    const ulong kept = (signed_level > 0) == (rail == 0) ? ~0UL : 0;
#pragma unroll
    for (uint k = 0; k < 4; k += 2) {
      if (first + k >= words) break;
      if (words % 2 == 0) {
        *(global ulong2*)(out + first + k) = VECTOR(ulong2)(made[k] & kept, made[k + 1] & kept);
        continue;
      }
      out[first + k] = made[k] & kept;
      if (first + k + 1 < words) out[first + k + 1] = made[k + 1] & kept;
    }
  }
}
