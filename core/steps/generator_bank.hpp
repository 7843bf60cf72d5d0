#pragma once

#include "bitspike/core/steps/source.hpp"

namespace bitspike::detail {

/// The generators of an operand's streams, as a rule. The stream of row-major index i has generator
/// `i % count`. Starts and rotations are those of `Generate`.
struct GeneratorBank {
  Source source;
  i64 count = 1;
  /// Generator g starts `first + places[g] + g * stride` into the period. Each is less than that.
  i64 first = 0, stride = 0;
  Tensor<u32> places = {};  ///< or empty
  i64 rotation = 0;         ///< g is turned by g times this, which is less than the bits

  /// Of `streams` neighbours, from `index` on.
  void list(i64 index, i64 streams, u32* starts, i32* rotations) const;
  u32 start(i64 index) const;
};

}  // namespace bitspike::detail
