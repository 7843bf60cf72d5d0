#pragma once

#include "bitspike/core/steps/ranks.hpp"
#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

// Stochastic sums from a table of counts. Zero inputs are skipped, and each other one adds its
// counts to all the outputs that it reaches.

/// What is looked up, and how it is summed. See `Scatter` and `LongCounts`.
struct Table {
  Ranks ranks;  ///< which take the place of the inputs' levels
  i64 width;    ///< a group's filters, rounded up
  i64 channel_stride, level_stride = 0;
  bool by_weight;  ///< whether a row of counts runs along the filters
  const ScatterKernels* kernels;
  i64 sum_bytes = 4;
  /// The channels of a group that are summed before the sums move to the output.
  std::vector<Range> passes;

  Tensor<i16> counts = {};
  std::vector<i16> weights = {};
  Tensor<i32> long_counts = {};
  std::vector<u32> last_zeros = {};
  i32 spacing = 0;
  std::vector<i32> columns = {};
  std::vector<CascadeStage> stages = {};
  i64 slice_filters = 32;   ///< threads divide the filters at multiples of this
  bool sorts_hits = false;  ///< so that those which read the same rows come together
};

std::unique_ptr<Kernel> table_kernel(const Convolution& shape, Table table, double sample_seconds);

/// A table that a layer can have, before it is made.
struct TableOffer {
  std::string kind;
  double sample_seconds;
  std::function<std::unique_ptr<Kernel>(double sample_seconds)> make;
};

/// They refer to the arguments.
std::vector<TableOffer> table_offers(const Isa& isa, const StochasticConv& step);

/// Looks the counts up in a table. Null if no table beats `seconds_to_beat` for a sample.
std::unique_ptr<Kernel> drive_by_table(const Isa& isa, const StochasticConv& step,
                                       double seconds_to_beat);

}  // namespace bitspike::detail::cpu
