// From real values and sums of counts to the integer levels that comparators see, and back.
#pragma once

#include "bitspike/core/rules/floats.h"

BS_RULES_BEGIN

// Not yet clipped, only held within +-2^30 so that the conversion is defined. NaN gives 0.
BS_RULE i32 level_of_real(float value, float scale) {
  const float bound = 1073741824.0F;
  const float scaled = is_nan(value) ? 0.0F : value * scale;
  return (i32)BS_RINT(scaled > bound ? bound : (scaled < -bound ? -bound : scaled));
}

#define BS_ROUND_HALF_EVEN 0
#define BS_ROUND_HALF_UP 1
#define BS_ROUND_DOWN 2
#define BS_ROUND_UP 3

// As `level_of_real`, by another rule. With `by_magnitude`, down is towards zero.
BS_RULE i32 rounded_level(float value, float scale, i32 rounding, i32 by_magnitude) {
  const int turned = by_magnitude != 0 && value < 0.0F;
  const float own = turned ? -value : value;
  const i32 nearest = level_of_real(own, scale);
  const float excess = own * scale - (float)nearest;
  i32 level = nearest;
  if (rounding == BS_ROUND_HALF_UP) level += excess == 0.5F;
  if (rounding == BS_ROUND_DOWN) level -= excess < 0.0F;
  if (rounding == BS_ROUND_UP) level += excess > 0.0F;
  return turned ? -level : level;
}

// Holds levels from `low` to `high`, and adds how many that changed to `Batch::tallies[tally]`.
typedef struct {
  i32 low, high, tally;
} Clip;

BS_RULE i32 clipped_level(i32 level, Clip clip) {
  const i32 raised = level > clip.low ? level : clip.low;
  return raised < clip.high ? raised : clip.high;
}

BS_RULE i32 clip_level(i32 level, i32 top) {
  return level > top ? top : (level < -top ? -top : level);
}

BS_RULE i32 relu_level(i32 level) { return level > 0 ? level : 0; }

// value / 2^shift, rounded half to even, for |value| <= 2^62 and a shift from 0 to 62.
BS_RULE i64 shift_half_even(i64 value, i32 shift) {
  const i64 below_half = (((i64)1 << shift) - 1) >> 1;
  const i64 odd = shift > 0 ? (value >> shift) & 1 : 0;
  return (value + below_half + odd) >> shift;
}

// Saturates at +-(2^31 - 1). Never falls as `sum` rises, since `multiplier` is not negative.
BS_RULE i32 level_of_sum(i64 sum, i32 multiplier, i64 bias, i32 shift) {
  const i64 bound = 2147483647;
  const i64 level = shift_half_even(sum * multiplier + bias, shift);
  return (i32)(level > bound ? bound : (level < -bound ? -bound : level));
}

BS_RULE float real_of_sum(i32 sum, float scale, float bias) {
  return finish_sum(BS_FMA((float)sum, scale, bias));
}

BS_RULE float real_of_wide_sum(i64 sum, float scale, float bias) {
  return finish_sum(BS_FMA((float)sum, scale, bias));
}

// sum / count, rounded half to even.
BS_RULE i32 mean_level(i64 sum, i32 count) {
  const i64 magnitude = sum < 0 ? -sum : sum;
  const i64 whole = magnitude / count;
  const i64 twice_rest = 2 * (magnitude - whole * count);
  const i64 mean = whole + (twice_rest + (whole & 1) > count ? 1 : 0);
  return (i32)(sum < 0 ? -mean : mean);
}

BS_RULES_END
