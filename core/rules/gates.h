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
