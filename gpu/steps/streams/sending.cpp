#include "bitspike/gpu/steps/streams/sending.hpp"

#include <cstring>

#include "bitspike/gpu/steps/streams/arguments.h"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 most_tried_counts = i64{1} << 26, most_small_level = i64{1} << 29;

/// With a half in its bias, for counts up to `largest` in magnitude.
bool is_small(const SenderScale& scale, i64 largest) {
  const i64 fraction = (i64{1} << scale.shift) - 1;
  if ((largest * scale.multiplier + std::abs(scale.bias)) >> scale.shift > most_small_level)
    return false;
  for (i64 count = -largest; scale.shift > 0 && count <= largest; ++count) {
    if (((count * scale.multiplier + scale.bias) & fraction) == 0) return false;
  }
  return true;
}

/// `largest` bounds a count before the rule's factor and the offsets.
Sending cheapest(Sending sends, i64 largest) {
  Sender& rule = sends.rule;
  const bool has_floor = rule.lowest > std::numeric_limits<i32>::min();
  if (rule.kind != sends_scaled || rule.wraps != 0 || rule.bits > 30 ||
      (rule.out_rails == 2 && has_floor))
    return sends;
  largest =
      largest * rule.factor +
      std::abs(std::ranges::max(sends.offsets, {}, [](i32 offset) { return std::abs(offset); }));
  std::vector<SenderScale> scales;
  for (i64 tried = 0; SenderScale scale : sends.scales) {
    scale.bias += i64{1} << scale.shift >> 1;
    const bool is_new = scales.empty() || std::memcmp(&scale, &scales.back(), sizeof scale) != 0;
    if (is_new) tried += 2 * largest;
    if (is_new && (tried > most_tried_counts || !is_small(scale, largest))) return sends;
    scales.push_back(scale);
  }
  rule.kind = rule.out_rails == 2 ? sends_small_signed : sends_small;
  sends.scales = {sends.scales.shape(), std::move(scales)};
  return sends;
}

}  // namespace

std::optional<Sending> sending_of(const GateConv& step) {
  return step.sends ? std::optional(cheapest(*step.sends, step.terms())) : std::nullopt;
}

Sending sending_of(const SumStreams& step) {
  i64 largest = 0;
  for (const SumStreams::Operand& operand : step.operands)
    largest += std::abs(operand.weight) * step.window.taps();
  return cheapest(step.sends, largest);
}

}  // namespace bitspike::detail::gpu
