// Where the inputs of a convolution add to, for the drivers that skip those of zero.
#pragma once

#include <limits>
#include <numeric>

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

inline constexpr i64 max_short = std::numeric_limits<i16>::max();

/// What each of some input positions reaches along one axis.
struct ReachList {
  /// `visit(add)` calls `add(input, reach)` for every pair. It is called twice.
  template <class Visit>
  ReachList(i64 inputs, const Visit& visit) : starts(inputs + 2) {
    visit([&](i64 input, Reach) { ++starts[input + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    reaches.resize(starts.back());
    visit([&](i64 input, Reach reach) { reaches[starts[input + 1]++] = reach; });
  }
  Reaches view() const { return {reaches.data(), starts.data()}; }

  std::vector<i64> starts;
  std::vector<Reach> reaches;
};

/// The sums of a row run from right to left, so that an input's taps, which run from left to
/// right, meet neighbouring sums. Few filters then still make one long run, across a margin.
class ScatterLayout {
 public:
  /// A pixel has `width` sums of `sum_bytes` each, and a tap as many terms.
  ScatterLayout(const Convolution& shape, i64 width, i64 sum_bytes);

  /// Whether the taps of a kernel row are one run.
  bool joined() const { return joined_; }
  i64 run(i64 filters) const { return filters * (margin_ + 1); }
  i64 line_bytes() const { return line_ * sum_bytes_; }
  /// Into how many bands of rows to cut a sample, so that the sums of each stay in the cache.
  i64 bands() const;

  Reaches columns() const { return columns_.view(); }
  Range input_rows(Range outputs) const;
  /// Both the inputs and the sums count from the first of their rows.
  ReachList list_rows(Range outputs) const;

  /// Moves or adds the first `filters` sums of each pixel to the output.
  void collect(const ScatterKernels& kernels, const void* sums, i64 rows, i64 filters, i32* out,
               bool add) const;

 private:
  i64 sum_at(i64 column) const { return (margin_ + shape_.columns.outputs - 1 - column) * width_; }
  ReachList list_columns() const;

  Convolution shape_;
  i64 width_, sum_bytes_;
  bool joined_;
  i64 margin_, line_;
  ReachList columns_;
};

}  // namespace bitspike::detail::cpu
