#pragma once

#include <cstdint>
#include <functional>

namespace bitspike {

/// Sets how many CPU threads later runs use. No result depends on it.
void set_threads(std::int64_t count);

/// By default, the cores that this process may use.
int threads();

namespace detail {

inline constexpr int max_threads = 1024;

/// Calls `task(0)` to `task(count - 1)` in the standard float mode, on at most `lanes` threads of
/// which the caller is one. The first exception stops the tasks not yet begun, and is rethrown.
/// Inside a call that already runs on several threads, it is a plain loop.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task,
                  int lanes = max_threads);

/// For a long task: throws if another task of the same call has, whose exception then stands.
void stop_if_failed();

/// How many threads a `parallel_for` would get here.
int available_threads();

}  // namespace detail
}  // namespace bitspike
