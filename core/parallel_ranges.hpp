// Work divided among threads by how long it takes.
#pragma once

#include <algorithm>
#include <functional>

#include "bitspike/core/shape.hpp"

namespace bitspike::detail {

struct Range {
  i64 first, count;
  i64 end() const { return first + count; }
};

/// One of `parts` nearly equal parts of 0 to `total`.
inline Range part_of(i64 total, i64 parts, i64 index) {
  const auto start = [&](i64 part) { return total / parts * part + std::min(part, total % parts); };
  return {start(index), start(index + 1) - start(index)};
}

/// How many threads are worth using on work that takes one of them about so long.
i64 threads_for(double seconds);

/// Divides 0 to `count` among the threads, in parts that are short enough for Ctrl-C.
void parallel_ranges(i64 count, double seconds_each, const std::function<void(Range)>& task);

}  // namespace bitspike::detail
