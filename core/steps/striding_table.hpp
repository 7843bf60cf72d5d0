#pragma once

#include "bitspike/core/steps/streams.hpp"

namespace bitspike::detail {

/// A machine's moves over as many `cycles` at a time as keep them in the nearest cache.
struct StridingTable {
  explicit StridingTable(const Machine& step);

  int cycles = 8;
  u32 first_row;
  /// A state's row is by `cycles` bits of each operand. An entry is 256 times where the next
  /// state's row starts, plus the output bits.
  std::vector<u32> entries;
};

}  // namespace bitspike::detail
