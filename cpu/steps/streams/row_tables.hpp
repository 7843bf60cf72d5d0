// Stochastic sums of many rows against many filters, where both generators are shared.
//
// In the order of the weights' numbers, a weight's stream is ones up to its rank. So the running
// count of an input's stream holds its product with every weight. Lanes are rows: one pass over the
// cycles makes that table for an input of each, and then each filter takes one line of it.
#pragma once

#include "bitspike/core/steps/ranks.hpp"
#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// What the tables take of two generators.
struct SortedCycles {
  SortedCycles(const Source& inputs, const Source& weights);

  Ranks input_ranks, weight_ranks;
  /// The rank of each cycle's input number, in the order of the weights' numbers.
  std::vector<i32> inputs_below;
};

/// For one sample, or none if these streams cannot have such tables.
std::optional<double> row_table_seconds(const Isa& isa, const Convolution& shape,
                                        const Source& inputs, const Source& weights);

/// Where a weight's level lies: the taps of a channel are neighbours.
struct StridedLevels {
  const i32* levels;
  i64 by_filter, by_channel;
};

std::unique_ptr<Kernel> row_table_kernel(const Isa& isa, const Convolution& shape,
                                         std::shared_ptr<const SortedCycles> cycles,
                                         StridedLevels weights, double sample_seconds);

}  // namespace bitspike::detail::cpu
