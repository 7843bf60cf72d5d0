// What makes a bipolar stream of counts of -1, 0 and 1, a block of 32 cycles at a time.
#pragma once

#include "bitspike/core/rules/prelude.h"

BS_RULES_BEGIN

enum { deepest_rectifier = 1024 };

// The rectifier's running count, the bit that the next 0 becomes, and the last block's bits.
typedef struct {
  i32 count;
  u32 toggle, bits;
} Toggler;

// It starts at 1 and so rounds an odd total up, which the counter-adder before rounded down.
BS_RULE Toggler first_toggler(void) {
  const Toggler first = {0, 1, 0};
  return first;
}

// `bits` are the cycles in which the positive part of the count follows it.
BS_RULE Toggler rectify_block(Toggler was, u32 ones, u32 minus_ones) {
  Toggler now = {was.count, was.toggle, was.count > 0 ? ~0U : 0};
  const i32 ups = (i32)BS_ONES_OF(ones), downs = (i32)BS_ONES_OF(minus_ones);
  if (was.count + ups > deepest_rectifier || was.count - downs < -deepest_rectifier) {
    for (u32 t = 0; t < 32; ++t) {
      const i32 next = now.count + (i32)(ones >> t & 1) - (i32)(minus_ones >> t & 1);
      if (next >= -deepest_rectifier && next <= deepest_rectifier) now.count = next;
    }
    return now;
  }
  now.count += ups - downs;
  if (was.count > 0 ? was.count >= downs : was.count + ups <= 0) return now;
  // The larger of the counts before and after a cycle is its count before, plus any one.
  now.bits = 0;
  for (i32 t = 0, count = was.count; t < 32; ++t) {
    const u32 bit = 1U << t;
    if (ones & bit) ++count;
    if (count > 0) now.bits |= bit;
    if (minus_ones & bit) --count;
  }
  return now;
}

BS_RULE Toggler toggle_block(Toggler was, u32 first_rail, u32 second_rail, bool rectifies) {
  const u32 ones = first_rail & ~second_rail, minus_ones = second_rail & ~first_rail;
  Toggler now = was;
  now.bits = ~0U;
  if (rectifies) now = rectify_block(was, ones, minus_ones);
  const u32 zeros = ~((ones | minus_ones) & now.bits);
  // Whether the zeros up to and with each cycle are odd in number.
  u32 odd = zeros;
  for (u32 reach = 1; reach < 32; reach *= 2) odd ^= odd << reach;
  now.bits = (ones & now.bits) | (zeros & (was.toggle ? odd : ~odd));
  now.toggle = was.toggle ^ odd >> 31;
  return now;
}

BS_RULES_END
