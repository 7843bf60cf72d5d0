// The rules of the designs that are built gate by gate: generators, faults and adders.
#pragma once

#include "bitspike/core/rules/levels.h"

BS_RULES_BEGIN

// The lowest `bits` bits, turned towards the top by 0 to `bits` - 1 places.
BS_RULE u32 rotated(u32 number, i32 places, i32 bits) {
  return (number << places | number >> (bits - places)) & ((1U << bits) - 1U);
}

// A two's complement word of 2 to 16 bits, with some flipped and then some stuck.
BS_RULE i32 faulty_word(i32 level, u32 flipped, u32 stuck_low, u32 stuck_high, i32 bits) {
  const u32 word = (((u32)level ^ flipped) & ~stuck_low) | stuck_high;
  const i32 read = (i32)(word << (32 - bits)) >> (32 - bits);
  return read < -32767 ? -32767 : read;
}

// Whether a comparator gives zero while the level lacks so many of its lowest bits.
BS_RULE int is_unloaded(u32 number, u32 level, i32 missing) {
  return number >> missing >= level >> missing;
}

// One word of a stream that no comparator makes: cycle t, counted from 1, has the bit of `value`
// that is as far below its top one as t has trailing zeros.
BS_RULE u64 selected_bits(u32 value, i32 bits, u32 word) {
  const u32 from_top = value << (31 - bits) << 1;
  // The cycles that have 0, 1, ... 4 trailing zeros, in either half of the word.
  const u32 cycles[5] = {0x55555555, 0x22222222, 0x08080808, 0x00800080, 0x00008000};
  u32 span = 0;
  for (i32 zeros = 0; zeros < 5; ++zeros) span |= (from_top << zeros >> 31) * cycles[zeros];
  const u64 stream = (u64)span << 32 | span | (from_top << 5 & 0x80000000);
  u32 rest = from_top << 6;
  for (u32 later = word + 1; later % 2 == 0; later /= 2) rest <<= 1;
  return stream | (u64)(rest >> 31) << 63;
}

// Each rail has the magnitude of its own sign. Or else the first has the level plus 2^(bits - 1),
// and the second its complement.
BS_RULE u64 selected_rail(i32 level, i32 bits, i32 rail, i32 is_offset, u32 word) {
  const i32 own = rail == 0 ? level : -level;
  if (is_offset == 0) return selected_bits(own > 0 ? own : 0, bits, word);
  const u64 stream = selected_bits(level + (1 << bits >> 1), bits, word);
  return rail == 0 ? stream : ~stream;
}

// Twice the accumulator, so that a bipolar offset of a half stays whole.
typedef struct {
  i32 doubled, output, saturated;
} CounterAdderState;

// One cycle. `offset` is the number of inputs less `scale` if the streams are bipolar, or else 0.
BS_RULE CounterAdderState step_counter_adder(CounterAdderState was, i32 ones, i32 offset, i32 scale,
                                             i32 bound) {
  const i32 exact = was.doubled + 2 * ones - offset;
  const i32 held = clip_level(exact, 2 * bound);
  CounterAdderState now;
  now.output = held >= 2 * scale;
  now.doubled = now.output != 0 ? held - 2 * scale : held;
  now.saturated = was.saturated | (held != exact);
  return now;
}

BS_RULES_END
