// The kernels of `LevelWeights`.

#ifndef __CUDACC__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#include "bitspike/core/rules/weights.h"

// (rows, width) -> (rows, parts) of `magnitude_bits`. Neighbours read neighbours.
kernel void largest_magnitudes(uint items, global const float* in, global int* out, uint width,
                               uint parts) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  int bits = 0;
  for (uint at = i % parts; at < width; at += parts) {
    bits = max(bits, magnitude_bits(in[i / parts * width + at]));
  }
  out[i] = bits;
}

kernel void scale_filters(uint items, global const int* largest, global const float* given_range,
                          global float* scales, global float* units, global float* range,
                          global float* input_factor, int by_filter, int is_scaled,
                          int to_power_of_two, int range_to_power_of_two, int input_top,
                          double full) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const float span = scale_of_range(*given_range, range_to_power_of_two);
  const float scale = scale_of_largest(largest[by_filter ? i : 0], is_scaled, to_power_of_two);
  scales[i] = scale;
  units[i] = canonical((float)unit_of_sum(span, scale, full));
  if (i > 0) return;
  *range = span;
  *input_factor = canonical((float)levels_per_unit(input_top, span));
}

// `places_by_sign` may be null.
kernel void level_weights(uint items, global const float* weights, global const float* scales,
                          global int* levels, global const uint* places_by_sign,
                          global uint* places, uint fan_in, WeightRule rule) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const int level = level_of_share(share_of_scale(weights[i], scales[i / fan_in]), rule);
  levels[i] = level;
  if (places_by_sign) places[i] = places_by_sign[(level < 0 ? fan_in : 0) + i % fan_in];
}
