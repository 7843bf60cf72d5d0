#pragma once

#include "bitspike/core/rules/senders.h"
#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

/// The end of a step that counts in each cycle. Its result is then streams, as (rows, columns,
/// channels, the rule's `out_rails`, words).
struct Sending {
  /// On one rail, with no tally, and no scales or offsets yet.
  static Sending of(i32 kind) {
    Sending sends{};
    sends.rule.kind = kind;
    sends.rule.in_rails = sends.rule.out_rails = sends.rule.factor = 1;
    sends.rule.tally = -1;
    return sends;
  }

  Sender rule;
  Tensor<SenderScale> scales;  ///< for each channel
  Tensor<i32> offsets;         ///< for each pixel
  Tensor<i32> table = {};      ///< of a machine

  /// One cycle of the sender of a channel.
  SenderState step(i64 channel, i32 held, i32 count, i64 cycle) const {
    if (rule.kind == sends_bits) return {0, count, 0};
    if (rule.kind == sends_scaled) return send_scaled(rule, scales[channel], held, count);
    return send_by_entry(
        table[move_index(rule, scales[channel].bias, held, count, static_cast<u32>(cycle))]);
  }
};

}  // namespace bitspike::detail
