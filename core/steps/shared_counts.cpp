#include "bitspike/core/steps/shared_counts.hpp"

#include <numeric>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {

SharedCounts::SharedCounts(const StochasticConv& step)
    : shape_(step.shape),
      weights_(step.weights),
      input_ranks_(Ranks::of_cycles(step.input_source)),
      weight_ranks_(Ranks::of_numbers(step.weight_source)),
      first_ones_(step.input_source.length) {
  // Among many weights nearly every rank occurs.
  const bool many = weights_.size() > 16 * weight_ranks_.count();
  std::vector<i32> occurs(weight_ranks_.count(), many ? 1 : 0);
  occurs[0] = 1;
  for (i64 i = 0; !many && i < weights_.size(); ++i) {
    occurs[weight_ranks_.below(std::abs(weights_[i]))] = 1;
  }
  column_of_rank_.resize(occurs.size() + 1);
  std::partial_sum(occurs.begin(), occurs.end(), column_of_rank_.begin() + 1);
  columns_ = column_of_rank_.back();

  std::vector<i32> ties(first_ones_.size());
  for (i64 cycle = 0; cycle < std::ssize(first_ones_); ++cycle) {
    const i32 rank = input_ranks_.below(step.input_source.sequence[cycle]);
    first_ones_[rank + ties[rank]++] =
        column_of_rank_[weight_ranks_.below(step.weight_source.sequence[cycle]) + 1];
  }
}

template <class Column>
std::vector<Column> SharedCounts::weight_columns(i64 width) const {
  const i64 taps = shape_.taps(), row = taps * width, fan_in = shape_.fan_in();
  const i64 filters = shape_.group_filters(), channels = shape_.group_channels();
  std::vector<Column> columns(shape_.channels * row);
  parallel_ranges(shape_.channels, 3e-9 * static_cast<double>(row), [&](Range some) {
    for (i64 channel = some.first; channel < some.end(); ++channel) {
      const i32* from =
          &weights_[channel / channels * filters * fan_in + channel % channels * taps];
      for (i64 filter = 0; filter < filters; ++filter, from += fan_in) {
        for (i64 tap = 0; tap < taps; ++tap) {
          const i32 column = column_of_rank_[weight_ranks_.below(std::abs(from[tap]))];
          const i32 sign = from[tap] >> 31;
          columns[channel * row + tap * width + filter] =
              static_cast<Column>((column ^ sign) - sign);
        }
      }
    }
  });
  return columns;
}

template std::vector<std::int16_t> SharedCounts::weight_columns(i64) const;
template std::vector<i32> SharedCounts::weight_columns(i64) const;

Tensor<i32> SharedCounts::spaced_table(i64 width, i64 spacing) const {
  const i64 length = std::ssize(first_ones_), ranks = ceil_div(length, spacing) + 1;
  const i64 row = shape_.taps() * width;
  const std::vector<i32> columns = weight_columns<i32>(width);
  const Buffer table = allocate_host(4 * std::ssize(columns) * ranks);
  parallel_ranges(ranks, 2e-9 * static_cast<double>(columns.size()), [&](Range some) {
    std::vector<i32> counts(columns_);
    for (i64 rank = some.first, done = 0; rank < some.end(); ++rank) {
      const i64 end = std::min(rank * spacing, length);
      const auto more = ones_by_column(std::span(first_ones_).subspan(done, end - done), columns_);
      std::ranges::transform(counts, more, counts.begin(), std::plus());
      done = end;
      for (i64 channel = 0; channel < shape_.channels; ++channel) {
        const i32* from = &columns[channel * row];
        std::transform(from, from + row, elements<i32>(table) + (channel * ranks + rank) * row,
                       [&](i32 column) { return counts[std::abs(column)] * (column >> 31 | 1); });
      }
    }
  });
  return Tensor<i32>::sharing({shape_.channels, ranks, shape_.taps(), width}, table.handle);
}

std::vector<i32> ones_by_column(std::span<const i32> first_ones, i64 columns) {
  std::vector<i32> ones(columns + 1);
  for (const i32 column : first_ones) ++ones[column];
  std::partial_sum(ones.begin(), ones.end(), ones.begin());
  return ones;
}

double unspaced_bytes(const StochasticConv& step, i64 width) {
  return 4 * static_cast<double>(i64{step.shape.channels} * step.shape.taps() * width) *
         static_cast<double>(step.input_source.length);
}

}  // namespace bitspike::detail
