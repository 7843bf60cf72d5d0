#include "bitspike/engine/run/stretches.hpp"

#include <algorithm>
#include <numeric>

namespace bitspike::detail {
namespace {

bool depends_on_sample(const Task& task) {
  const auto depends = []<class Kind>(const Kind& step) {
    if constexpr (std::is_same_v<Kind, Generate>) {
      return !step.source.shared() || step.advance != 0;
    } else if constexpr (requires { step.source; }) {
      return !step.source.shared();
    } else if constexpr (requires { step.input_source; }) {
      return !step.input_source.shared();
    } else {
      return false;
    }
  };
  return std::visit(depends, task.instruction.step);
}

}  // namespace

Stretches::Stretches(const Plan& plan, const Block& block, i64 rows, const i64* durations)
    : order_(rows), steps_(rows, block.steps) {
  std::iota(order_.begin(), order_.end(), 0);
  if (durations == nullptr) return;
  for (i64 row = 0; row < rows; ++row) {
    steps_[row] = std::clamp<i64>(durations[row] - block.first_step, 0, block.steps);
  }
  if (std::ranges::any_of(plan.tasks, depends_on_sample)) return;
  std::ranges::stable_sort(order_, std::greater(), [&](i64 row) { return steps_[row]; });
}

Stretch Stretches::until_one_ends(i64 first, i64 end, i64 first_step) const {
  i64 shortest = steps_[order_[first]];
  for (i64 at = first; at < end; ++at) shortest = std::min(shortest, steps_[order_[at]]);
  return {first, end - first, first_step, shortest};
}

std::vector<Stretch> Stretches::after(const Stretch& done) const {
  std::vector<Stretch> next;
  const i64 end = done.first + done.rows;
  for (i64 first = done.first, at = first; at <= end; ++at) {
    if (at < end && steps_[order_[at]] > done.end_step) continue;
    if (at > first) next.push_back(until_one_ends(first, at, done.end_step));
    first = at + 1;
  }
  return next;
}

}  // namespace bitspike::detail
