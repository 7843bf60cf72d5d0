// Steps that reduce a window of each channel. A work-item makes one output.

#include "bitspike/core/rules/levels.h"
#include "bitspike/gpu/parts/window.cl"

static inline bool is_identity(Axis axis) { return axis.taps == 1 && axis.stride == 1; }

static inline int max_level(Window window, global const int* in, uint i) {
  if (is_identity(window.rows) && is_identity(window.columns)) return in[i];
  const Corner corner = corner_of(window.rows, window.columns, i / window.channels);
  int best = INT_MIN;
  FOR_EACH_TAP(window, corner) best = max(best, in[pixel * window.channels + i % window.channels]);
  return best;
}

static inline long max_wide_sum(Window window, global const void* sums, uint i) {
  global const long* channel = (global const long*)sums + i % window.channels;
  const Corner corner = corner_of(window.rows, window.columns, i / window.channels);
  long best = LONG_MIN;
  FOR_EACH_TAP(window, corner) best = max(best, channel[pixel * window.channels]);
  return best;
}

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
    out[i] = max_level(window, in, i);
  } else {
    long sum = 0;
    FOR_EACH_TAP(window, corner) sum += channel[pixel * window.channels];
    out[i] = is_sum ? level_of_sum(sum, 1, 0, 0) : mean_level(sum, divisor);
  }
}

kernel void rescale_to_levels(uint items, global const int* sums, global int* out,
                              global uint* tallies, Window window, global const int* multiplier,
                              global const long* bias, global const int* shift, int rectify,
                              Clip clip, int wide) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint c = i % window.channels;
  const long sum = wide ? max_wide_sum(window, sums, i) : max_level(window, sums, i);
  const int scaled = level_of_sum(sum, multiplier[c], bias[c], shift[c]);
  const int level = rectify ? relu_level(scaled) : scaled, kept = clipped_level(level, clip);
  if (kept != level) atomic_inc(tallies + clip.tally);
  out[i] = kept;
}

kernel void rescale_to_reals(uint items, global const int* sums, global float* out, Window window,
                             global const float* scale, global const float* bias, int rectify,
                             int wide) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint c = i % window.channels;
  const float value = wide ? real_of_wide_sum(max_wide_sum(window, sums, i), scale[c], bias[c])
                           : real_of_sum(max_level(window, sums, i), scale[c], bias[c]);
  out[i] = rectify ? relu_real(value) : value;
}
