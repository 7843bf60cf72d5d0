#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/steps/numbers/arguments.h"

// The first `count` of four reals or levels, in place.
static inline void quantise_four(Quantising p, int* levels, int count, global uint* tallies) {
  uint nans = 0, clips = 0;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const float real = as_float(levels[k]);
    const int level = !p.is_real ? levels[k]
                      : p.rounding == BS_ROUND_HALF_EVEN
                          ? level_of_real(real, p.scale)
                          : rounded_level(real, p.scale, p.rounding, p.by_magnitude);
    const int kept = clipped_level(level, p.clip);
    nans += k < count && p.is_real && is_nan(real);
    clips += k < count && kept != level;
    levels[k] = kept + p.offset;
  }
  if (nans != 0) atomic_add(tallies + p.clip.tally + 1, nans);
  if (clips != 0) atomic_add(tallies + p.clip.tally, clips);
}

// A work-item takes four of the `size` values.
kernel void quantise(uint items, global const int* in, global int* out, global uint* tallies,
                     uint size, Quantising p) {
  if (get_global_id(0) >= items) return;
  const uint at = 4 * get_global_id(0), count = min(size - at, 4U);
  int levels[4];
  vstore4(load_four(in, at, count), 0, levels);
  quantise_four(p, levels, count, tallies);
  store_four(out, at, count, vload4(0, levels));
}
