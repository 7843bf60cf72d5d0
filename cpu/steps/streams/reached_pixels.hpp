#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa/lines.hpp"

namespace bitspike::detail::cpu {

/// The input pixels that a block reads, and for each of their taps the place of the sums that it
/// adds to. An output pixel has `words` of those, and a spare one takes what falls outside.
struct ReachedPixels {
  ReachedPixels(const Window& window, const Block& block, i64 words);

  /// Which of the pixels add to the block through any of these.
  std::vector<i32> meeting(const std::vector<LineTarget>& targets) const;

  i64 taps;
  i32 spare;
  std::vector<i64> pixels;  ///< within the batch
  std::vector<i32> places;  ///< (pixels, taps)
};

}  // namespace bitspike::detail::cpu
