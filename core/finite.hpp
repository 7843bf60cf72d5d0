#pragma once

#include <cmath>
#include <limits>

#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

void require_finite(const char* what, const Tensor<float>& values);

/// Weights that are their holder's own. Refuses NaN and infinity.
Tensor<float> finite_copy(const char* what, const Tensor<float>& values);

/// Refuses NaN, and what float32 cannot hold.
inline float finite_real(const char* what, double value) {
  if (!(std::abs(value) <= std::numeric_limits<float>::max())) {
    fail(what, " must be finite in float32, not ", value);
  }
  return static_cast<float>(value);
}

}  // namespace bitspike::detail
