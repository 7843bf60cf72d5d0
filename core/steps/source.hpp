#pragma once

#include <cstdint>

#include "bitspike/core/rules/philox.h"
#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

inline constexpr i64 max_length = i64{1} << 24;
inline constexpr int max_generator_bits = 24;

constexpr i64 words_for(i64 length) { return ceil_div(length, 64); }

/// The bits of a stream's last word that hold cycles.
constexpr u64 tail_mask(i64 length) { return ~u64{0} >> (-length & 63); }

/// A generator resolved for one operand: the `bits`-bit numbers that levels are compared with.
struct Source {
  i64 length = 0;
  int bits = 0;
  /// r[t] for every cycle, if all streams of all samples share it. Empty for Philox.
  Tensor<u32> sequence;
  u32 seed = 0, site = 0;

  bool shared() const { return sequence.size() > 0; }
  i32 top() const { return i32{1} << bits; }
  i64 words() const { return words_for(length); }
  PhiloxStream philox_stream(i64 stream, i64 sample, i64 step = 0) const {
    return {seed, site, static_cast<u32>(stream), static_cast<u32>(sample), static_cast<u32>(step)};
  }
};

/// Writes the `source.words()` words of one stream, for a level from 0 to `source.top()`.
void encode_stream(const Source& source, i64 stream, i64 sample, u32 level, u64* words,
                   i64 step = 0);
/// The same with a start and a rotation, as in `Generate`.
void encode_window(const Source& source, i64 start, i32 rotation, i64 sample, u32 level, u64* words,
                   i64 step = 0);

}  // namespace bitspike::detail
