#include "bitspike/core/steps/shared_counts.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

/// Calls `visit(position in a row of the table, weight's index)` for a channel's weights.
template <class Visit>
void for_each_weight(const Convolution& shape, i64 channel, i64 filters, const Visit& visit) {
  const i64 first = channel / shape.group_channels() * shape.group_filters() * shape.fan_in() +
                    channel % shape.group_channels() * shape.taps();
  for (i64 tap = 0; tap < shape.taps(); ++tap) {
    for (i64 filter = 0; filter < shape.group_filters(); ++filter) {
      visit(tap * filters + filter, first + filter * shape.fan_in() + tap);
    }
  }
}

void mark_by_weight(const StochasticConv& step, const std::vector<i32>& first_ranks, i64 channel,
                    i64 filters, std::int16_t* counts) {
  const i64 row = step.shape.taps() * filters;
  std::vector<u64> stream(step.weight_source.words());
  for_each_weight(step.shape, channel, filters, [&](i64 position, i64 weight) {
    if (position % 256 == 0) Heartbeat::checkpoint();
    encode_stream(step.weight_source, weight, 0, std::abs(step.weights[weight]), stream.data());
    const int sign = step.weights[weight] < 0 ? -1 : 1;
    for (i64 word = 0; word < std::ssize(stream); ++word) {
      for (u64 ones = stream[word]; ones != 0; ones &= ones - 1) {
        counts[first_ranks[64 * word + __builtin_ctzll(ones)] * row + position] += sign;
      }
    }
  });
}

/// All weights meet the same number in a cycle, so this goes along whole rows.
void mark_by_cycle(const StochasticConv& step, const std::vector<i32>& first_ranks, i64 channel,
                   i64 filters, std::int16_t* counts) {
  const i64 row = step.shape.taps() * filters;
  std::vector<i32> levels(row);
  for_each_weight(step.shape, channel, filters,
                  [&](i64 position, i64 weight) { levels[position] = step.weights[weight]; });
  for (i64 cycle = 0; cycle < step.input_source.length; ++cycle) {
    std::int16_t* marks = counts + first_ranks[cycle] * row;
    if (cycle % 256 == 255) Heartbeat::checkpoint();
    const auto number = static_cast<i32>(step.weight_source.sequence[cycle]);
    for (i64 i = 0; i < row; ++i) {
      marks[i] += (levels[i] > number ? 1 : 0) - (levels[i] < -number ? 1 : 0);
    }
  }
}

}  // namespace

std::optional<Shape> count_table_shape(const StochasticConv& step, const Ranks& ranks,
                                       int filter_multiple) {
  if (step.input_source.length > std::numeric_limits<std::int16_t>::max()) return {};
  const i64 filters = round_up(step.shape.group_filters(), filter_multiple);
  const i64 levels = ranks.count();
  if (filters * step.shape.taps() * step.shape.channels > max_elements / levels) return {};
  return Shape{step.shape.channels, levels, step.shape.taps(), filters};
}

Tensor<std::int16_t> count_table(const StochasticConv& step, const Ranks& ranks,
                                 int filter_multiple) {
  const Convolution& shape = step.shape;
  const Shape table_shape = count_table_shape(step, ranks, filter_multiple).value();
  const i64 levels = table_shape[1];
  const i64 filters = table_shape[3];
  const i64 row = shape.taps() * filters;
  const Buffer table = allocate_host(2 * element_count(table_shape));
  // Each one of a weight counts for all levels above that cycle's number.
  std::vector<i32> first_ranks;
  for (const u32 number : step.input_source.sequence)
    first_ranks.push_back(ranks.below(number) + 1);
  parallel_for(shape.channels, [&](i64 channel) {
    auto* counts = elements<std::int16_t>(table) + channel * levels * row;
    std::fill_n(counts, levels * row, 0);
    if (step.weight_source.shared()) {
      mark_by_cycle(step, first_ranks, channel, filters, counts);
    } else {
      mark_by_weight(step, first_ranks, channel, filters, counts);
    }
    for (i64 entry = row; entry < levels * row; ++entry) counts[entry] += counts[entry - row];
  });
  return Tensor<std::int16_t>::sharing(table_shape, table.handle);
}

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
