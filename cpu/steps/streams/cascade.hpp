// Counts by both levels, from tables that grow about as the length does and not as its square.
//
// The sorted cycles of core/steps/shared_counts.hpp are cut into strips, those into shorter ones,
// and so on. The first stage gives a column's ones in the strips before that of the input's rank,
// and its ones in that strip. As streams of a shared generator nest, the latter number tells which
// cycles they are: it is the column for the next stage, which does the same within the strip.
#pragma once

#include "bitspike/core/steps/shared_counts.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// The layout of a cascade.
struct Cascade {
  /// The smallest one with so many sizes of strip.
  static Cascade smallest(i64 length, i64 columns, int depth);

  Tensor<i32> table(const SharedCounts& counts) const;

  std::vector<CascadeStage> stages;
  i64 entries = 0;
};

}  // namespace bitspike::detail::cpu
