#pragma once

#include "bitspike/bitstream/blocks.hpp"
#include "support.hpp"

namespace bitspike::detail {

/// Senders of this `kind`, which neither rest nor always fire on counts of about `typical`.
inline Sending random_senders(Random& random, i32 kind, i64 channels, i64 pixels, i64 typical) {
  const auto between = [&](i64 low, i64 high) {
    return static_cast<i32>(random.between(low, high));
  };
  const auto table = [&](const Shape& shape, i64 low, i64 high) {
    return random.tensor<i64>(shape, [&] { return random.between(low, high); });
  };
  Sending sends = Sending::of(kind);
  if (kind == sends_by_table) {
    const i64 states = between(1, 300);
    const Shape shape = between(0, 1) == 1 ? Shape{states} : Shape{states, 2 * between(0, 9) + 1};
    sends = machine_sending({table(shape, 0, states - 1), table(shape, -between(0, 1), 1),
                             states / 2, blocks::Machine::Reads::Counts});
  }
  Sender& rule = sends.rule;
  if (kind == sends_scaled) {
    rule.bits = std::array{10, 16, 28, 32}[between(0, 3)];
    rule.out_rails = between(1, 2);
    rule.wraps = between(0, 3) / 3;
    rule.threshold = 256;
    rule.lowest = rule.out_rails == 1 ? -256 : std::numeric_limits<i32>::min();
    rule.tally = 3;
  }
  const bool has_large = between(0, 3) == 0;
  std::vector<SenderScale> scales(channels);
  for (SenderScale& scale : scales) {
    const i32 shift = 21 + static_cast<i32>(std::bit_width(static_cast<u64>(typical)));
    if (kind == sends_by_table) scale.bias = between(-3 << 16, 3 << 16);
    if (kind == sends_scaled)
      scale = {i64{between(-99, 99)} << shift, between(0, (1 << 30) - 1), shift};
    // No double holds its sums.
    if (kind == sends_scaled && has_large && between(0, 19) == 0)
      scale = {(i64{1} << 60) + 12345, 7, 54};
  }
  sends.scales = {{channels}, std::move(scales)};
  sends.offsets = random.integers({pixels}, 0, kind == sends_bits ? 0 : typical);
  rule.factor = kind == sends_bits ? 1 : between(1, 3);
  return sends;
}

/// Gives the step, which has no counter-adder unless it sends bits, such senders.
inline void add_senders(Random& random, GateConv& step, i32 kind, bool in_pairs) {
  const int rails = in_pairs && kind != sends_bits && step.shape.group_filters() % 2 == 0 ? 2 : 1;
  step.per_cycle = false;
  step.sends = random_senders(random, kind, step.shape.filters / rails, step.shape.output_pixels(),
                              step.terms() / 4 + 1);
  step.sends->rule.in_rails = rails;
}

}  // namespace bitspike::detail
