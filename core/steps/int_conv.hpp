#pragma once

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "bitspike/core/steps/step.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {

/// The largest magnitude that a sum of any of one output's products can have.
inline i64 largest_sum(const IntConv& step) {
  if (is_resident(step.weights)) return step.shape.fan_in() * step.weight_top * step.top;
  std::vector<i64> by_filter(step.shape.filters);
  parallel_ranges(step.shape.filters, 3e-10 * static_cast<double>(step.shape.fan_in()),
                  [&](Range some) {
                    for (i64 filter = some.first; filter < some.end(); ++filter) {
                      i64 magnitudes = 0;
                      for (const i32 weight : step.weights.rows(filter, 1))
                        magnitudes += std::abs(weight);
                      by_filter[filter] = magnitudes;
                    }
                  });
  return std::ranges::max(by_filter) * step.top;
}

/// As wide as its sums need.
inline IntConv make_int_conv(const Convolution& shape, const Tensor<i32>& weights, i32 top) {
  IntConv step{shape, weights, top};
  step.wide = largest_sum(step) > std::numeric_limits<i32>::max();
  return step;
}

}  // namespace bitspike::detail
