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
  const uint at = (start + 64 * word) % cycle.period;
  if (generator.kind == from_streams) {
    return window_of(lines + ((rotation << generator.bits) + rotation + level) * cycle.line_words,
                     at);
  }
  return compare_planes(lines, cycle.line_words, generator.bits, rotation, at, level);
}

// `parts` work-items take the words of a stream in turn. At most one of its rails has any ones.
// `starts` and `rotations` may be null.
kernel void generate(uint items, global const int* levels, global ulong* out, Generator generator,
                     global const ulong* lines, Cycle cycle, global const uint* starts,
                     global const int* rotations, uint streams, uint rails, int rails_first,
                     uint parts, Numbering numbering) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint words = (generator.length + 63) / 64;
  const uint index = i / parts, stream = index % streams, part = i % parts;
  const uint2 moment = moment_of(numbering, index / streams);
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
  for (uint word = part; word < words; word += parts) {
    const ulong bits =
        word_of_stream(generator, lines, cycle, start, rotation, moment, level, word) &
        cycles_of_word(generator.length, word);
    out[word] = signed_level > 0 ? bits : 0;
    if (rails == 2) out[second + word] = signed_level > 0 ? 0 : bits;
  }
}
