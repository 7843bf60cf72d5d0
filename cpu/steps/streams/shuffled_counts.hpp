// In the order of the weights' numbers, a weight's stream is ones up to its rank and zeros after.
// So a product's count is the input's ones before one of its bytes, plus some bits of that byte.
// A stream of up to 256 cycles fits the tables of a byte shuffle, which is faster than a gather.
#pragma once

#include "bitspike/core/steps/ranks.hpp"
#include "bitspike/core/steps/step.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// A `ShuffledStream` for each of `input_ranks`.
Tensor<i16> shuffled_streams(const StochasticConv& step, const Ranks& input_ranks);

/// (channels, taps, `width`), in blocks of `shuffled_filters`: a byte of each weight's place, and
/// then its mask. Filters that are half a block apart share 16 bits. A place is the number of the
/// weight's last byte, with bit 4 moved to bit 7, and has the sign in bits 5 and 6.
std::vector<i16> shuffled_weights(const StochasticConv& step, i64 width);

}  // namespace bitspike::detail::cpu
