// What turns a layer's integer sums into the next one's inputs.
#pragma once

#include <vector>

#include "bitspike/core/rules/levels.h"

namespace bitspike::detail {

/// Per channel, the arguments of `level_of_sum`.
struct LevelScale {
  std::vector<i32> multiplier, shift;
  std::vector<i64> bias;
};

inline constexpr Clip no_clip{-2147483647, 2147483647, 0};

/// Per channel, the arguments of `real_of_sum`.
struct RealScale {
  std::vector<float> scale, bias;
};

}  // namespace bitspike::detail
