#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "bitspike/core/steps/source.hpp"

namespace bitspike::detail {

/// For each level, how many of some numbers lie below it. Levels of one rank have one stream.
struct Ranks {
  /// Of the numbers of all cycles of a shared source, so that a rank is the ones of a stream.
  static Ranks of_cycles(const Source& source);
  /// Of its different numbers.
  static Ranks of_numbers(const Source& source);

  i32 below(u32 level) const {
    if (shift == 0) return firsts[level];
    const i32* first = &firsts[level >> shift];
    const u32* all = numbers.data();
    return static_cast<i32>(std::lower_bound(all + first[0], all + first[1], level) - all);
  }
  i32 with_sign(i32 level) const {
    const i32 rank = below(std::abs(level));
    return level < 0 ? -rank : rank;
  }
  /// How many ranks there are.
  i64 count() const { return std::ssize(numbers) + 1; }

  std::vector<u32> numbers;  ///< in order
  int shift;                 ///< not 0 where there are far more levels than numbers
  std::vector<i32> firsts;   ///< the rank of each level `i << shift`
  bool is_identity;
};

}  // namespace bitspike::detail
