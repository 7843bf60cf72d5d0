// The integer arithmetic of fixed-point hardware.
#pragma once

#include "bitspike/core/rules/levels.h"

BS_RULES_BEGIN

BS_RULE i64 saturate(i64 value, i64 low, i64 high) {
  return value > high ? high : (value < low ? low : value);
}

// What a two's complement register of 2 to 62 bits keeps of `sum`. It overflowed if that differs.
BS_RULE i64 accumulated(i64 sum, i32 bits, i32 wraps) {
  const i64 lowest = -((i64)1 << (bits - 1));
  return wraps != 0 ? ((sum - lowest) & (-2 * lowest - 1)) + lowest
                    : saturate(sum, lowest, -lowest - 1);
}

BS_RULE i32 int8_of_sum(i32 sum, i32 multiplier, i32 bias, i32 shift, i32 zero) {
  return (i32)saturate(shift_half_even((i64)sum * multiplier + bias, shift) + zero, -128, 127);
}

// The same for |sum| < 2^46, whose product needs two words: high * 2^24 + low.
BS_RULE i32 int8_of_wide_sum(i64 sum, i32 multiplier, i32 bias, i32 shift, i32 zero) {
  const i64 rest = (sum & 0xFFFFFF) * multiplier + bias;
  const i64 high = (sum >> 24) * multiplier + (rest >> 24);
  const i64 low = rest & 0xFFFFFF;
  const i64 bound = (i64)1 << 36;
  // Under a long shift the low word only breaks ties. Under a short one, a large high word
  // saturates whatever it is.
  const i64 scaled = shift >= 26
                         ? shift_half_even(2 * high + (low != 0 ? 1 : 0), shift - 23)
                         : shift_half_even(saturate(high, -bound, bound) * 0x1000000 + low, shift);
  return (i32)saturate(scaled + zero, -128, 127);
}

BS_RULES_END
