#include "bitspike/core/parallel_ranges.hpp"

#include "bitspike/core/threads.hpp"

namespace bitspike::detail {

i64 threads_for(double seconds) {
  constexpr double shortest_task = 8e-6;
  return static_cast<i64>(std::clamp<double>(seconds / shortest_task, 1, available_threads()));
}

void parallel_ranges(i64 count, double seconds_each, const std::function<void(Range)>& task) {
  // Work can stop only between parts.
  constexpr double longest_part = 0.02;
  const double seconds = static_cast<double>(count) * seconds_each;
  const i64 threads = threads_for(seconds);
  const i64 parts =
      std::min(count, round_up(1 + static_cast<i64>(seconds / longest_part), threads));
  parallel_for(
      parts, [&](i64 part) { task(part_of(count, parts, part)); }, static_cast<int>(threads));
}

}  // namespace bitspike::detail
