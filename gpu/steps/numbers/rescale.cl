// The scaling of sums. A work-item makes up to four channels of a pixel.

#include "bitspike/core/rules/activations.h"
#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/numbers/quantise.cl"

typedef struct {
  uint row, channel;
  int count;
} Channels;

static inline Channels own_channels(Window window) {
  const uint fours = (window.channels + 3U) / 4, row = get_global_id(0) / fours;
  const uint channel = 4 * (get_global_id(0) - row * fours);
  const Channels own = {row, channel, (int)(window.channels - channel)};
  return own;
}

static inline int4 largest_sums(Rescaling p, global const int* sums, Channels own) {
  const Window window = p.window;
  if (!p.pools) return load_four(sums, own.row * window.channels + own.channel, own.count);
  const Corner corner = corner_of(window.rows, window.columns, own.row);
  int4 best = INT_MIN;
  FOR_EACH_TAP(window, corner)
  best = max(best, load_four(sums, pixel * window.channels + own.channel, own.count));
  return best;
}

static inline long largest_wide_sum(Window window, global const void* sums, uint row,
                                    uint channel) {
  const Corner corner = corner_of(window.rows, window.columns, row);
  long best = LONG_MIN;
  FOR_EACH_TAP(window, corner)
  best = max(best, ((global const long*)sums)[pixel * window.channels + channel]);
  return best;
}

// Runs `statement` for each `k` of four, with its `sum` and its channel `c`.
#define FOR_EACH_SUM(statement)                                      \
  if (p.wide) {                                                      \
    _Pragma("unroll") for (int k = 0; k < 4; ++k) {                  \
      const uint c = own.channel + min(k, own.count - 1);            \
      const long sum = largest_wide_sum(p.window, sums, own.row, c); \
      statement;                                                     \
    }                                                                \
  } else {                                                           \
    vstore4(largest_sums(p, sums, own), 0, values);                  \
    _Pragma("unroll") for (int k = 0; k < 4; ++k) {                  \
      const uint c = own.channel + min(k, own.count - 1);            \
      const int sum = values[k];                                     \
      statement;                                                     \
    }                                                                \
  }

kernel void rescale_to_levels(uint items, global const int* restrict sums, global int* restrict out,
                              global uint* tallies, Rescaling p, global const int* multiplier,
                              global const long* bias, global const int* shift) {
  if (get_global_id(0) >= items) return;
  const Channels own = own_channels(p.window);
  int values[4];
  FOR_EACH_SUM(values[k] = level_of_sum(sum, multiplier[c], bias[c], shift[c]))
#pragma unroll
  for (int k = 0; k < 4; ++k) values[k] = p.relu ? relu_level(values[k]) : values[k];
  p.quantising.is_real = 0;
  quantise_four(p.quantising, values, own.count, tallies);
  store_four(out, own.row * p.window.channels + own.channel, own.count, vload4(0, values));
}

kernel void rescale_to_reals(uint items, global const int* restrict sums, global int* restrict out,
                             global uint* tallies, Rescaling p, global const float* scale,
                             global const float* bias) {
  if (get_global_id(0) >= items) return;
  const Channels own = own_channels(p.window);
  int values[4];
  FOR_EACH_SUM(values[k] = as_int(real_of_wide_sum(sum, scale[c], bias[c])))
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const float value = p.relu ? relu_real(as_float(values[k])) : as_float(values[k]);
    values[k] = as_int(p.activates ? activate(p.activation, value, p.first, p.second) : value);
  }
  if (p.quantises) quantise_four(p.quantising, values, own.count, tallies);
  store_four(out, own.row * p.window.channels + own.channel, own.count, vload4(0, values));
}
