#pragma once

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// The largest magnitude that a sum of any of one output's products can have.
inline i64 largest_sum(const IntConv& step) {
  i64 largest = 0;
  for (i64 filter = 0; filter < step.shape.filters; ++filter) {
    i64 magnitudes = 0;
    for (const i32 weight : step.weights.rows(filter, 1)) magnitudes += std::abs(weight);
    largest = std::max(largest, magnitudes * step.top);
  }
  return largest;
}

/// As wide as its sums need.
inline IntConv make_int_conv(const Convolution& shape, const Tensor<i32>& weights, i32 top) {
  IntConv step{shape, weights, top};
  step.wide = largest_sum(step) > std::numeric_limits<i32>::max();
  return step;
}

}  // namespace bitspike::detail
