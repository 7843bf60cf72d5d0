// Tables of the counts of products, where a generator is shared.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "bitspike/core/steps/ranks.hpp"
#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

// The exact shortcut for a shared input generator: an input's stream depends on its level alone,
// so its counts against every weight can be looked up, whatever the length.

/// The shape of the table: (channels, input ranks, taps, group filters rounded up to
/// `filter_multiple`). None if a count may not fit an entry. `ranks` are of the inputs' numbers.
std::optional<Shape> count_table_shape(const StochasticConv& step, const Ranks& ranks,
                                       int filter_multiple);

/// Each entry is sign(w) |stream(level) AND stream(|w|)|. A negative input negates it.
Tensor<std::int16_t> count_table(const StochasticConv& step, const Ranks& ranks,
                                 int filter_multiple);

// Where both generators are shared, the order of the cycles changes no count. In the order of the
// inputs' numbers, an input's stream is ones up to its rank and zeros after. So a product's count
// is the ones that the weight has in those first cycles.

/// The weights' different streams are *columns*, in the order of their levels. Column 0 is zeros.
class SharedCounts {
 public:
  explicit SharedCounts(const StochasticConv& step);

  const Ranks& input_ranks() const { return input_ranks_; }
  i64 columns() const { return columns_; }
  /// For each cycle in order, the first column that has a one there, or else `columns()`.
  const std::vector<i32>& first_ones() const { return first_ones_; }

  /// (channels, taps, `width`): each weight's column, with its sign.
  template <class Column>
  std::vector<Column> weight_columns(i64 width) const;

  /// (channels, ranks, taps, `width`): each weight's signed count for the inputs' ranks 0,
  /// `spacing`, twice that, and so on, and last for the length.
  Tensor<i32> spaced_table(i64 width, i64 spacing) const;

 private:
  Convolution shape_;
  Tensor<i32> weights_;
  Ranks input_ranks_, weight_ranks_;
  std::vector<i32> column_of_rank_, first_ones_;
  i64 columns_;
};

/// For each of `columns` and one more, its ones in the cycles that have these `first_ones`.
std::vector<i32> ones_by_column(std::span<const i32> first_ones, i64 columns);

/// The bytes of a spaced table that has a row for every rank.
double unspaced_bytes(const StochasticConv& step, i64 width);

}  // namespace bitspike::detail
