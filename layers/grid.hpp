// The levels that a quantised network has of its own, before any design gives it some.
#pragma once

#include <optional>
#include <vector>

#include "bitspike/core/rules/prelude.h"
#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

/// No level is larger, which is also where `level_of_real` stops.
inline constexpr i64 largest_own_level = i64{1} << 30;

/// From `low` to `high`, which have 0 between them.
struct LevelSpan {
  i64 low = 0, high = 0;

  LevelSpan with(const LevelSpan& other) const;
  i64 largest() const;
  /// Those that tell its levels apart, as a word with a zero point does.
  i64 bits() const;
  /// Those of two's complement, and at least 2.
  i64 signed_bits() const;
  /// The least power of two that no magnitude exceeds, or without `reaches_top` none reaches.
  i32 top(bool reaches_top) const;
};

/// Values that are known to be whole numbers of a unit.
struct Grid {
  /// One, or one for each channel. None if they differ in another way.
  std::vector<double> units;
  LevelSpan levels;
};

/// That of values whose levels lie between two numbers, unless those are too large.
std::optional<Grid> grid_between(std::vector<double> units, double one_end, double other_end);

/// Weights that are whole numbers of a unit. Both have an entry for each filter.
struct WeightGrid {
  std::vector<float> units;
  std::vector<LevelSpan> levels;

  LevelSpan all_levels() const;
};

/// Refuses weights that lie between the levels of `unit`, which is one number or one a filter.
WeightGrid grid_of_weights(const Tensor<float>& weights, const Tensor<float>& unit);

/// Refuses any that a level cannot be multiplied by, or a value divided by.
void require_units(const char* what, const Tensor<float>& units);

}  // namespace bitspike::detail
