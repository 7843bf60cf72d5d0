#include "bitspike/cpu/steps/streams/shuffled_counts.hpp"

#include <bit>
#include <cstring>
#include <numeric>

#include "bitspike/cpu/blocks.hpp"

namespace bitspike::detail::cpu {

Tensor<i16> shuffled_streams(const StochasticConv& step, const Ranks& input_ranks) {
  std::vector<i64> cycles(step.weight_source.length);
  std::iota(cycles.begin(), cycles.end(), 0);
  std::ranges::sort(cycles, {}, [&](i64 cycle) { return step.weight_source.sequence[cycle]; });

  std::vector<ShuffledStream> streams(input_ranks.count());
  for (i64 at = 0; at < std::ssize(cycles); ++at) {
    const i64 first = input_ranks.below(step.input_source.sequence[cycles[at]]) + 1;
    for (i64 rank = first; rank < input_ranks.count(); ++rank) {
      streams[rank].bits[at / 8] |= 1 << at % 8;
    }
  }
  for (ShuffledStream& stream : streams) {
    for (i64 byte = 1; byte < std::ssize(stream.bits); ++byte) {
      stream.ones_before[byte] =
          stream.ones_before[byte - 1] + std::popcount(stream.bits[byte - 1]);
    }
  }
  std::vector<i16> shorts(streams.size() * sizeof(ShuffledStream) / sizeof(i16));
  std::memcpy(shorts.data(), streams.data(), shorts.size() * sizeof(i16));
  return {{std::ssize(shorts)}, std::move(shorts)};
}

std::vector<i16> shuffled_weights(const StochasticConv& step, i64 width) {
  constexpr i64 half = shuffled_filters / 2;
  const Convolution& shape = step.shape;
  const Ranks ones = Ranks::of_cycles(step.weight_source);
  const i64 taps = shape.taps(), row = taps * width;
  const i64 filters = shape.group_filters(), channels = shape.group_channels();
  std::vector<i16> blocks(shape.channels * row);
  parallel_ranges(shape.channels, 3e-9 * static_cast<double>(row), [&](Range some) {
    for (i64 channel = some.first; channel < some.end(); ++channel) {
      const i32* from =
          &step.weights[channel / channels * filters * shape.fan_in() + channel % channels * taps];
      for (i64 filter = 0; filter < filters; ++filter, from += shape.fan_in()) {
        i16* to = &blocks[channel * row + filter / shuffled_filters * shuffled_filters];
        const int shift = filter / half % 2 == 0 ? 0 : 8;
        for (i64 tap = 0; tap < taps; ++tap, to += width) {
          const i32 last = ones.below(std::abs(from[tap])) - 1;
          if (last < 0) continue;
          const i32 place = (last / 8 & 15) | (last & 0x80) | (from[tap] < 0 ? 0x60 : 0x20);
          i16 &places = to[filter % half], &masks = to[half + filter % half];
          places = static_cast<i16>(places | place << shift);
          masks = static_cast<i16>(masks | ((2 << last % 8) - 1) << shift);
        }
      }
    }
  });
  return blocks;
}

}  // namespace bitspike::detail::cpu
