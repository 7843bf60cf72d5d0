// What the drivers of the steps that send streams share.
#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// In the time of `Isa::step_seconds`, for a vector of senders and one cycle.
inline constexpr double sender_steps = 6;

/// The constants of a step's senders.
class SenderBank {
 public:
  explicit SenderBank(const Sending& sends);

  /// Those of these channels, in each of so many rows of `stride` senders.
  Senders senders(Range channels, i64 rows = 1, i64 stride = 0) const;

 private:
  Sending sends_;
  std::vector<double> factors_, addends_;
  std::vector<i32> exact_;
};

/// Stores a span of each of `count` streams, which lie `stride` streams apart from `first` on. The
/// last span clears what its word has past it.
void put_spans(const u32* spans, i64 count, i64 span, i64 length, u64* first, i64 stride = 1);

/// Stores the rails of some senders.
void put_sent(const Senders& senders, Range which, i64 span, i64 length, u64* first);

}  // namespace bitspike::detail::cpu
