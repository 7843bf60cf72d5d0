// From real weights to their levels and scales. A device needs float64 for these, and no others.
#pragma once

#include "bitspike/core/rules/levels.h"

BS_RULES_BEGIN

// A share s of the scale has the level s * one, rounded, held from `low` to `high`, plus `offset`.
typedef struct {
  i32 one, low, high, offset;
  i32 rounding, by_magnitude;  // as in `rounded_level`
  i32 grid;                    // unless 0, the share is first rounded to a multiple of 1 / grid
} WeightRule;

// Half to even, for magnitudes below 2^51. Not every processor has an instruction for it.
BS_RULE double nearest_whole(double value) {
  return value + 6755399441055744.0 - 6755399441055744.0;
}

// NaN gives the bound.
BS_RULE double held_within(double value, double bound) {
  const double below = value < bound ? value : bound;
  return below > -bound ? below : -bound;
}

BS_RULE i32 rounded_whole(double value, i32 rounding) {
  const double held = held_within(value, 1073741824.0) + (rounding == BS_ROUND_HALF_UP ? 0.5 : 0.0);
  const double nearest = nearest_whole(held);
  if (rounding == BS_ROUND_HALF_EVEN) return (i32)nearest;
  return rounding == BS_ROUND_UP ? (i32)nearest + (nearest < held)
                                 : (i32)nearest - (nearest > held);
}

BS_RULE double share_of_scale(float weight, double scale) { return scale > 0 ? weight / scale : 0; }

BS_RULE i32 level_of_share(double share, WeightRule rule) {
  if (rule.grid != 0) share = nearest_whole(held_within(share, 33554432.0) * rule.grid) / rule.grid;
  const i32 sign = 1 - 2 * (rule.by_magnitude & (share < 0));
  const i32 level = sign * rounded_whole(share * (sign * rule.one), rule.rounding);
  const Clip clip = {rule.low, rule.high, 0};
  return clipped_level(level, clip) + rule.offset;
}

// These order as the magnitudes do, with NaN above infinity.
BS_RULE i32 magnitude_bits(float value) { return (i32)(BS_BITS_OF(value) & 0x7FFFFFFFU); }

BS_RULE int is_finite_magnitude(i32 bits) { return bits < 0x7F800000; }

// The least that is no less than a finite magnitude, or 0 for 0. It may be infinite.
BS_RULE float power_of_two_from(float magnitude) {
  const u32 bits = BS_BITS_OF(magnitude);
  if (bits == 0 || bits >= 0x800000U) return BS_FLOAT_OF_BITS((bits + 0x7FFFFFU) & 0xFF800000U);
  u32 power = 1;
  while (power < bits) power *= 2;
  return BS_FLOAT_OF_BITS(power);
}

// What a filter's top level stands for, where its weights' largest has these bits. NaN if that is
// not finite.
BS_RULE float scale_of_largest(i32 bits, i32 is_scaled, i32 to_power_of_two) {
  if (!is_finite_magnitude(bits)) return BS_NAN;
  if (is_scaled == 0) return 1.0F;
  const float largest = BS_FLOAT_OF_BITS((u32)bits);
  return to_power_of_two != 0 ? power_of_two_from(largest) : largest;
}

// The same for an input range, which must be positive too.
BS_RULE float scale_of_range(float range, i32 to_power_of_two) {
  return range > 0.0F ? scale_of_largest(magnitude_bits(range), 1, to_power_of_two) : BS_NAN;
}

// What one unit of a sum stands for, where `full` is the largest input times the largest weight.
BS_RULE double unit_of_sum(float range, float scale, double full) {
  return (double)range * scale / full;
}

BS_RULE double levels_per_unit(i32 top, float range) { return top / (double)range; }

BS_RULES_END
