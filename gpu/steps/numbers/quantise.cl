#include "bitspike/core/rules/levels.h"
#include "bitspike/gpu/parts/fours.cl"

// Makes levels of reals, or clips levels. A work-item takes four of the `size` values.
kernel void quantise(uint items, global const int* in, global int* out, global uint* tallies,
                     uint size, int is_real, float scale, int rounding, int by_magnitude, Clip clip,
                     int offset) {
  if (get_global_id(0) >= items) return;
  const uint at = 4 * get_global_id(0), count = min(size - at, 4U);
  int levels[4];
  vstore4(load_four(in, at, count), 0, levels);
  uint nans = 0, clips = 0;
#pragma unroll
  for (uint k = 0; k < 4; ++k) {
    const float real = as_float(levels[k]);
    const int level = is_real ? rounded_level(real, scale, rounding, by_magnitude) : levels[k];
    const int kept = clipped_level(level, clip);
    nans += is_real && is_nan(real);
    clips += k < count && kept != level;
    levels[k] = kept + offset;
  }
  store_four(out, at, count, vload4(0, levels));
  if (nans != 0) atomic_add(tallies + clip.tally + 1, nans);
  if (clips != 0) atomic_add(tallies + clip.tally, clips);
}
