#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/stochastic_conv.hpp"

namespace bitspike::detail::gpu {

Source weights_in_input_order(const StochasticConv& step) {
  const Ranks ranks = Ranks::of_cycles(step.input_source);
  Source source = step.weight_source;
  // Cycles with equal numbers follow each other.
  std::vector<u32> sequence(source.length), taken(source.length);
  for (i64 cycle = 0; cycle < source.length; ++cycle) {
    const i32 first = ranks.below(step.input_source.sequence[cycle]);
    sequence[first + taken[first]++] = source.sequence[cycle];
  }
  source.sequence = {{source.length}, std::move(sequence)};
  return source;
}

DeviceRanks::DeviceRanks(Context& context, const Ranks& ranks)
    : function_(&context.function("rank_levels")), shift_(as_uint(ranks.shift)) {
  if (ranks.is_identity) return;
  DeviceQueue queue(context);
  numbers_ = queue.upload(ranks.numbers);
  firsts_ = queue.upload(ranks.firsts);
}

Buffer DeviceRanks::of(DeviceQueue& queue, const Buffer& levels) const {
  if (is_identity()) return levels;
  Buffer ranks = queue.allocate(levels.bytes);
  queue.launch(*function_, ranks.bytes / 4, {levels, ranks, numbers_, firsts_, shift_});
  return ranks;
}

}  // namespace bitspike::detail::gpu
