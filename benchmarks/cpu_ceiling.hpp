// The ceilings: AND and count, as fast as each instruction set does it from the first-level cache.
#pragma once

#include <cstdint>

namespace bitspike::ceiling {

/// Each function multiplies `rows` rows by as many others, all of `row_words` words, which lie in
/// 64-byte aligned `words`. It does so `repeats` times and returns the total count.
inline constexpr int rows = 4;
inline constexpr int row_words = 320;
inline constexpr std::int64_t bit_macs = std::int64_t{rows} * rows * row_words * 64;

std::uint64_t avx2(const std::uint64_t* words, int repeats);
std::uint64_t avx512(const std::uint64_t* words, int repeats);

}  // namespace bitspike::ceiling
