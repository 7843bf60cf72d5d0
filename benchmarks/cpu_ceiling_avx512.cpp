// A 4x4 register tile of AND, vpopcntq and add.

#include <immintrin.h>

#include "cpu_ceiling.hpp"

std::uint64_t bitspike::ceiling::avx512(const std::uint64_t* words, int repeats) {
  const auto* vectors = reinterpret_cast<const __m512i*>(words);
  constexpr int length = row_words / 8;
  __m512i sums[rows * rows] = {};
  for (int repeat = 0; repeat < repeats; ++repeat) {
    asm volatile("" : "+r"(vectors));
#pragma GCC unroll 1
    for (const __m512i* at = vectors; at != vectors + length; ++at) {
#pragma GCC unroll 16
      for (int i = 0; i < rows * rows; ++i) {
        sums[i] += _mm512_popcnt_epi64(at[i / rows * length] & at[(rows + i % rows) * length]);
      }
    }
  }
  __m512i all = {};
#pragma GCC unroll 16
  for (const __m512i& sum : sums) all += sum;
  std::uint64_t total = 0;
  for (int lane = 0; lane < 8; ++lane) total += all[lane];
  return total;
}
