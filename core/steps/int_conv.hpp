#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// The largest magnitude that a sum of any of one output's products can have.
i64 largest_sum(const IntConv& step);

/// As wide as its sums need.
IntConv make_int_conv(const Convolution& shape, const Tensor<i32>& weights, i32 top);

}  // namespace bitspike::detail
