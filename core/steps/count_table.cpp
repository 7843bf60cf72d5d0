#include "bitspike/core/steps/count_table.hpp"

#include <algorithm>
#include <limits>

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

}  // namespace bitspike::detail
