// The number sequences of the generators that all streams share.
#pragma once

#include <vector>

#include "bitspike/core/rules/prelude.h"

namespace bitspike::detail {

inline constexpr int sobol_dimensions = 32;

/// The top `bits` bits of the first points, in Gray-code order. Dimensions count from 1.
std::vector<u32> sobol_sequence(int dimension, int bits, i64 length);

/// The states from `seed` on. The period is 2^bits: zero comes between 10...0 and 0...01.
std::vector<u32> lfsr_sequence(int bits, u32 seed, i64 length);

}  // namespace bitspike::detail
