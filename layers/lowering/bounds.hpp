#pragma once

#include <limits>

namespace bitspike::detail {

/// What a run can leave in an array of a state.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool whole = false;  ///< otherwise there can also be NaN

  static Bounds counts(double most) { return {0, most, true}; }
  bool operator==(const Bounds&) const = default;
};

}  // namespace bitspike::detail
