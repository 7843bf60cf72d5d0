// Carry-save adders over eight vectors, and a nibble look-up of what they carry out.

#include <immintrin.h>

#include "cpu_ceiling.hpp"

namespace {

__m256i carry_of(__m256i& sum, __m256i a, __m256i b) {
  const __m256i differ = a ^ b;
  const __m256i carry = (a & b) | (differ & sum);
  sum ^= differ;
  return carry;
}

__m256i ones_by_byte(__m256i bits) {
  const __m256i nibble = _mm256_set1_epi8(15);
  const __m256i counts = _mm256_set_epi64x(0x0403030203020201, 0x0302020102010100,
                                           0x0403030203020201, 0x0302020102010100);
  return _mm256_shuffle_epi8(counts, bits & nibble) +
         _mm256_shuffle_epi8(counts, _mm256_srli_epi16(bits, 4) & nibble);
}

__m256i widened(__m256i bytes) { return _mm256_sad_epu8(bytes, __m256i{}); }

}  // namespace

std::uint64_t bitspike::ceiling::avx2(const std::uint64_t* words, int repeats) {
  const auto* vectors = reinterpret_cast<const __m256i*>(words);
  constexpr int length = row_words / 4;
  __m256i ones = {}, twos = {}, fours = {}, eights = {};
  for (int pair = 0; pair < repeats * rows * rows; ++pair) {
    const __m256i* x = vectors + (pair / rows % rows) * length;
    const __m256i* w = vectors + (rows + pair % rows) * length;
    __m256i bytes = {};
#pragma GCC unroll 1
    for (const __m256i* end = x + length; x != end; x += 8, w += 8) {
      const auto two = [&](int i) { return carry_of(ones, x[i] & w[i], x[i + 1] & w[i + 1]); };
      const auto four = [&](int i) { return carry_of(twos, two(i), two(i + 2)); };
      bytes += ones_by_byte(carry_of(fours, four(0), four(4)));
    }
    eights += widened(bytes);
  }
  const __m256i all = 8 * eights + 4 * widened(ones_by_byte(fours)) +
                      2 * widened(ones_by_byte(twos)) + widened(ones_by_byte(ones));
  return all[0] + all[1] + all[2] + all[3];
}
