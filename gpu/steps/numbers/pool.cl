// Steps that reduce a window of each channel. A work-item makes one output.

#include "bitspike/core/rules/levels.h"
#include "bitspike/gpu/parts/window.cl"

static inline int taps_counted(Axis axis, int first, int with_pads) {
  return with_pads ? min(first + axis.taps, axis.size + axis.pad_after) - first
                   : min(first + axis.taps, axis.size) - max(first, 0);
}

kernel void pool(uint items, global const int* in, global int* out, Window window, int is_real,
                 int is_max, int is_sum, int with_pads) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const Corner corner = corner_of(window.rows, window.columns, i / window.channels);
  const int divisor = taps_counted(window.rows, corner.y, with_pads) *
                      taps_counted(window.columns, corner.x, with_pads);
  global const int* channel = in + i % window.channels;
  if (is_real) {
    float value = is_max ? -INFINITY : 0.0F;
    FOR_EACH_TAP(window, corner) {
      const float x = as_float(channel[pixel * window.channels]);
      value = is_max ? max_real(value, x) : value + x;
    }
    out[i] = as_int(is_max ? value : (is_sum ? finish_sum(value) : mean_real(value, divisor)));
  } else if (is_max) {
    int best = INT_MIN;
    FOR_EACH_TAP(window, corner) best = max(best, channel[pixel * window.channels]);
    out[i] = best;
  } else {
    long sum = 0;
    FOR_EACH_TAP(window, corner) sum += channel[pixel * window.channels];
    out[i] = is_sum ? level_of_sum(sum, 1, 0, 0) : mean_level(sum, divisor);
  }
}
