#include "bitspike/core/steps/source.hpp"

#include <algorithm>

#include "bitspike/core/rules/gates.h"

namespace bitspike::detail {

void encode_stream(const Source& source, i64 stream, i64 sample, u32 level, u64* words, i64 step) {
  std::fill_n(words, source.words(), 0);
  if (level == 0) return;
  if (source.shared()) {
    for (i64 cycle = 0; cycle < source.length; ++cycle) {
      words[cycle / 64] |= u64{source.sequence[cycle] < level} << (cycle % 64);
    }
    return;
  }
  const PhiloxStream numbers = source.philox_stream(stream, sample, step);
  for (u32 block = 0; block < ceil_div(source.length, 32); ++block) {
    words[block / 2] |= u64{philox_compare(numbers, block, level, source.bits)} << (block % 2 * 32);
  }
  words[source.words() - 1] &= tail_mask(source.length);
}

void encode_window(const Source& source, i64 start, i32 rotation, i64 sample, u32 level, u64* words,
                   i64 step) {
  if (!source.shared() || level == 0)
    return encode_stream(source, start, sample, level, words, step);
  std::fill_n(words, source.words(), 0);
  const i64 period = source.sequence.size();
  for (i64 cycle = 0, at = start % period; cycle < source.length; ++cycle) {
    words[cycle / 64] |= u64{rotated(source.sequence[at], rotation, source.bits) < level}
                         << cycle % 64;
    if (++at == period) at = 0;
  }
}

}  // namespace bitspike::detail
