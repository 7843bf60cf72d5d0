// The number sequences of the generators that all streams share.
#pragma once

#include <vector>

#include "bitspike/bitstream/generators.hpp"

namespace bitspike::detail {

inline constexpr int sobol_dimensions = 32;

/// The top `bits` bits of the first points, in Gray-code order. Dimensions count from 1.
std::vector<u32> sobol_sequence(int dimension, int bits, i64 length);

/// floor(2^bits times the radical inverse of each cycle's number).
std::vector<u32> halton_sequence(i64 base, int bits, i64 length);

/// Tap k is bit k - 1.
u32 tap_mask(const Lfsr& lfsr);

/// One period from the first seed on, or its first `most` states. A zero that is put in follows the
/// state whose one bit is about to leave.
std::vector<u32> lfsr_states(const Lfsr& lfsr, i64 most);

}  // namespace bitspike::detail
