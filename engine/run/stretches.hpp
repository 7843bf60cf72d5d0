// How a chunk of sequences of unequal length is run without its padding.
#pragma once

#include <algorithm>

#include "bitspike/engine/run/executor.hpp"

namespace bitspike::detail {

/// Some steps of some sequences, which are neighbours in `Stretches::order`.
struct Stretch {
  i64 first = 0, rows = 0;
  i64 first_step = 0, end_step = 0;  ///< within the block
};

class Stretches {
 public:
  /// For `rows` of the block's sequences. Without `durations` they are a single stretch.
  Stretches(const Plan& plan, const Block& block, i64 rows, const i64* durations);

  /// The rows, longest first so that those that go on stay together. But random numbers that
  /// depend on the sample keep them as they are.
  const std::vector<i64>& order() const { return order_; }
  bool are_reordered() const { return !std::ranges::is_sorted(order_); }

  /// All the rows, until the shortest ends. It may have no step.
  Stretch first() const { return until_one_ends(0, std::ssize(order_), 0); }
  /// Those that go on from where this one ends.
  std::vector<Stretch> after(const Stretch& done) const;

 private:
  Stretch until_one_ends(i64 first, i64 end, i64 first_step) const;

  std::vector<i64> order_, steps_;  ///< the steps are by row
};

}  // namespace bitspike::detail
