#include "bitspike/core/count_table.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {

std::optional<Shape> count_table_shape(const StochasticConv& step, int filter_multiple) {
  const Source& inputs = step.input_source;
  if (!inputs.shared() || inputs.length > std::numeric_limits<std::int16_t>::max()) return {};
  const i64 filters = round_up(step.shape.group_filters(), filter_multiple);
  const i64 levels = inputs.top() + 1;
  if (filters * step.shape.taps() * step.shape.channels > max_elements / levels) return {};
  return Shape{step.shape.channels, levels, step.shape.taps(), filters};
}

Tensor<std::int16_t> count_table(const StochasticConv& step, int filter_multiple) {
  const Convolution& shape = step.shape;
  const Shape table_shape = count_table_shape(step, filter_multiple).value();
  const i64 levels = table_shape[1];
  const i64 filters = table_shape[3];
  const i64 row = shape.taps() * filters;
  const Buffer table = cpu::allocate(2 * element_count(table_shape));
  parallel_for(shape.channels, [&](i64 channel) {
    auto* counts = cpu::elements<std::int16_t>(table) + channel * levels * row;
    std::fill_n(counts, levels * row, 0);
    const i64 first_filter = channel / shape.group_channels() * shape.group_filters();
    std::vector<u64> stream(step.weight_source.words());
    for (i64 tap = 0; tap < shape.taps(); ++tap) {
      for (i64 filter = 0; filter < shape.group_filters(); ++filter) {
        const i64 weight = (first_filter + filter) * shape.fan_in() +
                           channel % shape.group_channels() * shape.taps() + tap;
        encode_stream(step.weight_source, weight, 0, std::abs(step.weights[weight]), stream.data());
        const int sign = step.weights[weight] < 0 ? -1 : 1;
        // Each one of the weight counts for all levels above that cycle's number.
        for (i64 word = 0; word < std::ssize(stream); ++word) {
          for (u64 ones = stream[word]; ones != 0; ones &= ones - 1) {
            const i64 number = step.input_source.sequence[64 * word + __builtin_ctzll(ones)];
            counts[(number + 1) * row + tap * filters + filter] += sign;
          }
        }
      }
    }
    for (i64 entry = row; entry < levels * row; ++entry) counts[entry] += counts[entry - row];
  });
  return Tensor<std::int16_t>::sharing(table_shape, table.handle);
}

}  // namespace bitspike::detail
