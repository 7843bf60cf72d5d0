#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <iosfwd>

#include "bitspike/core/shape.hpp"

namespace bitspike {

/// Sets how many CPU threads later runs use. No result depends on it.
void set_threads(std::int64_t count);

/// By default, the cores that this process may use, within its container's CPU quota.
int threads();

namespace detail {

inline constexpr int max_threads = 1024;

/// Calls `task(0)` to `task(count - 1)` in the standard float mode, on at most `lanes` threads of
/// which the caller is one. The first exception stops the tasks not yet begun, and is rethrown.
/// Inside a call that already runs on several threads, it is a plain loop.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task,
                  int lanes = max_threads);

/// While it lives, this thread calls `beat` now and then between the tasks of any `parallel_for`,
/// however nested. `beat` may throw to stop the work.
class Heartbeat {
 public:
  explicit Heartbeat(std::function<void()> beat);
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  /// A place where work may stop: beats if it is time, and throws if another task has.
  static void checkpoint();

 private:
  std::function<void()> beat_;
  Heartbeat* outer_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

/// As many of the cores as a control group's "cpu.max" keeps busy, rounded up. That file holds a
/// quota, or "max", and a period.
int within_quota(int cores, std::istream& cpu_max);

/// How many threads a `parallel_for` would get here.
int available_threads();

struct Range {
  std::int64_t first, count;
  std::int64_t end() const { return first + count; }
};

/// One of `parts` nearly equal parts of 0 to `total`.
inline Range part_of(std::int64_t total, std::int64_t parts, std::int64_t index) {
  const auto start = [&](std::int64_t part) {
    return total / parts * part + std::min(part, total % parts);
  };
  return {start(index), start(index + 1) - start(index)};
}

/// How many threads are worth using on work that takes one of them about so long.
std::int64_t threads_for(double seconds);

/// Divides 0 to `count` among the threads, in parts that are short enough for Ctrl-C.
void parallel_ranges(std::int64_t count, double seconds_each,
                     const std::function<void(Range)>& task);

}  // namespace detail
}  // namespace bitspike
