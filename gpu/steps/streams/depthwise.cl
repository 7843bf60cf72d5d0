// Stochastic sums of a depthwise layer, in the order of rank_product.cpp. A count is the weight's
// ones before the block in which the input's rank lies, and those of that block below it.

#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/streams/encoder.cl"

// Makes (blocks + 1, taps, 4, channels / 4) of the bits, and the ones before them under the
// weight's sign bit. A work-item takes a weight.
kernel void tabulate_depthwise(uint items, global const int* levels, global uint2* out,
                               Generator generator, global const uint* numbers, uint taps) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint channel = i / taps, fours = items / taps / 4;
  const int level = levels[i];
  out += (i % taps * 4 + channel % 4) * fours + channel / 4;
  uint before = level & INT_MIN;
  for (uint block = 0; block <= generator.length / 32; ++block) {
    const uint cycles = cycles_in(generator, block);
    const uint bits = cycles ? encode_block(generator, numbers, 0, (uint2)0, block, abs(level)) : 0;
    out[block * items] = VECTOR(uint2)(bits, before);
    before += popcount(bits);
  }
}

static inline int count_below(global const uint2* table, uint at, uint weights, int rank) {
  const uint ones = abs(rank);
  const uint2 entry = table[ones / 32 * weights + at];
  const int count = (entry.y & INT_MAX) + popcount(entry.x & ~(~0U << ones % 32));
  return ((int)entry.y ^ rank) < 0 ? -count : count;
}

// A work-item makes four channels of an output pixel.
kernel void depthwise_counts(uint items, global const int4* restrict ranks,
                             global const uint2* restrict table, global int4* restrict out,
                             Window window) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint fours = (uint)window.channels / 4, four = i % fours;
  const uint weights = window.rows.taps * window.columns.taps * window.channels;
  const Corner corner = corner_of(window.rows, window.columns, i / fours);
  int4 sums = 0;
  FOR_EACH_TAP(window, corner) {
    const int4 x = ranks[pixel * fours + four];
    const uint at = tap * window.channels + four;
    sums += VECTOR(int4)(count_below(table, at, weights, x.x),
                         count_below(table, at + fours, weights, x.y),
                         count_below(table, at + 2 * fours, weights, x.z),
                         count_below(table, at + 3 * fours, weights, x.w));
  }
  out[i] = sums;
}
