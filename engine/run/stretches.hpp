// How a chunk of sequences of unequal length is run without its padding.
#pragma once

#include <algorithm>
#include <numeric>

#include "bitspike/engine/compile/row_dependence.hpp"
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
  Stretches(const Plan& plan, const Block& block, i64 rows, const i64* durations)
      : order_(rows), steps_(rows, block.steps) {
    std::iota(order_.begin(), order_.end(), 0);
    if (durations == nullptr) return;
    for (i64 row = 0; row < rows; ++row) {
      steps_[row] = std::clamp<i64>(durations[row] - block.first_step, 0, block.steps);
    }
    const auto is_numbered = [](const Task& task) {
      return depends_on_sample(task.instruction.step);
    };
    if (std::ranges::any_of(plan.tasks, is_numbered)) return;
    std::ranges::stable_sort(order_, std::greater(), [&](i64 row) { return steps_[row]; });
  }

  /// The rows, longest first so that those that go on stay together. But random numbers that
  /// depend on the sample keep them as they are.
  const std::vector<i64>& order() const { return order_; }
  bool are_reordered() const { return !std::ranges::is_sorted(order_); }

  /// All the rows, until the shortest ends. It may have no step.
  Stretch first() const { return until_one_ends(0, std::ssize(order_), 0); }
  /// Those that go on from where this one ends.
  std::vector<Stretch> after(const Stretch& done) const {
    std::vector<Stretch> next;
    const i64 end = done.first + done.rows;
    for (i64 first = done.first, at = first; at <= end; ++at) {
      if (at < end && steps_[order_[at]] > done.end_step) continue;
      if (at > first) next.push_back(until_one_ends(first, at, done.end_step));
      first = at + 1;
    }
    return next;
  }

 private:
  Stretch until_one_ends(i64 first, i64 end, i64 first_step) const {
    i64 shortest = steps_[order_[first]];
    for (i64 at = first; at < end; ++at) shortest = std::min(shortest, steps_[order_[at]]);
    return {first, end - first, first_step, shortest};
  }

  std::vector<i64> order_, steps_;  ///< the steps are by row
};

}  // namespace bitspike::detail
