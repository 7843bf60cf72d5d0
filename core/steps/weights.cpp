#include "bitspike/core/steps/weights.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

/// Calls `visit(filter, its first weight, their number)` on the threads.
template <class Visit>
void for_each_filter(i64 filters, i64 weights, double weight_seconds, const Visit& visit) {
  const i64 each = weights / filters;
  parallel_ranges(filters, weight_seconds * static_cast<double>(each), [&](Range some) {
    for (i64 filter = some.first; filter < some.end(); ++filter) visit(filter, filter * each, each);
  });
}

/// Returns how many exceed the scale.
[[gnu::always_inline]] inline i64 write_levels(const float* values, i64 count, double scale,
                                               WeightRule rule, i32* levels) {
  i64 beyond = 0;
  for (i64 i = 0; i < count; ++i) {
    const double share = share_of_scale(values[i], scale);
    beyond += std::abs(share) > 1 ? 1 : 0;
    levels[i] = level_of_share(share, rule);
  }
  return beyond;
}

}  // namespace

std::vector<float> scales_of(const Tensor<float>& weights, const WeightScaling& scaling) {
  std::vector<i32> largest(weights.shape()[0]);
  for_each_filter(std::ssize(largest), weights.size(), 3e-10,
                  [&](i64 filter, i64 first, i64 count) {
                    i32 bits = 0;
                    for (const float weight : std::span(weights.data() + first, count))
                      bits = std::max(bits, magnitude_bits(weight));
                    largest[filter] = bits;
                  });
  if (!scaling.by_filter) std::ranges::fill(largest, i32{std::ranges::max(largest)});
  std::vector<float> scales(largest.size());
  std::ranges::transform(largest, scales.begin(), [&](i32 bits) {
    return scale_of_largest(bits, scaling.is_scaled ? 1 : 0, scaling.to_power_of_two ? 1 : 0);
  });
  return scales;
}

MadeLevels levels_of(const Tensor<float>& values, const std::vector<double>& scales,
                     const WeightRule& rule) {
  const Buffer levels = allocate_host(4 * values.size());
  std::atomic<i64> beyond = 0;
  for_each_filter(std::ssize(scales), values.size(), 2e-9, [&](i64 filter, i64 first, i64 count) {
    const float* from = values.data() + first;
    i32* to = elements<i32>(levels) + first;
    // With the usual rule spelt out, the compiler makes a loop that is three times as fast.
    const WeightRule usual{rule.one, rule.low, rule.high, rule.offset, BS_ROUND_HALF_EVEN, 0, 0};
    const i64 found = rule.rounding == usual.rounding && rule.grid == 0
                          ? write_levels(from, count, scales[filter], usual, to)
                          : write_levels(from, count, scales[filter], rule, to);
    if (found > 0) beyond += found;
  });
  return {Tensor<i32>::sharing(values.shape(), levels.handle), beyond};
}

Tensor<u32> places_of(const Tensor<i32>& levels, const Tensor<u32>& by_sign) {
  const Buffer places = allocate_host(4 * levels.size());
  const i64 filters = levels.size() / by_sign.shape()[1];
  for_each_filter(filters, levels.size(), 1e-9, [&](i64 /*filter*/, i64 first, i64 count) {
    for (i64 i = 0; i < count; ++i)
      elements<u32>(places)[first + i] = by_sign[(count & (levels[first + i] >> 31)) + i];
  });
  return Tensor<u32>::sharing({levels.size()}, places.handle);
}

}  // namespace bitspike::detail
