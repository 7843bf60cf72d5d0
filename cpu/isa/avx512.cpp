#include <immintrin.h>

#include "bitspike/cpu/simd/kernels.hpp"

namespace bitspike::detail::cpu {
namespace {

using simd::load;
using simd::Vector;

struct Avx512 {
  static constexpr int lanes = 16, bit_rows = 8, real_rows = 8;
  static constexpr double step_seconds = 0.8e-9, gather_seconds = 0.3e-9, sparse_density = 0.5;
  using Words = Vector<u32, lanes>;
  using Ints = Vector<i32, lanes>;
  using Longs = Vector<u64, lanes / 2>;
  using Bytes = Vector<std::uint8_t, 4 * lanes>;
  // The intrinsics without a mask draw a false warning from g++ 12.
  static constexpr __mmask16 all = 0xFFFF;

  template <int spread>
  static Words repeat(const u32* from) {
    if constexpr (spread == 1) return Words{} + *from;
    if constexpr (spread == 2) return (Words)(Longs{} + load<u64>(from));
    if constexpr (spread == 4) return (Words)_mm512_maskz_broadcast_i32x4(all, load<__m128i>(from));
    if constexpr (spread == 8) return (Words)_mm512_maskz_broadcast_i32x8(all, load<__m256i>(from));
    return load<Words>(from);
  }

  static Words gate(Words differ, Words input_parity, Words weight_parity) {
    constexpr int a = 0xF0, b = 0xCC, c = 0xAA;
    return (Words)_mm512_ternarylogic_epi32((__m512i)differ, (__m512i)weight_parity,
                                            (__m512i)input_parity, (a & ~c) | (~a & b));
  }

  static Words as_gate(Words bits) { return bits; }

  static Words add_bits(Words& sum, Words first, Words second) {
    constexpr int a = 0xF0, b = 0xCC, c = 0xAA;
    const auto x = (__m512i)first, y = (__m512i)second;
    // The carry follows from the new sum, so the old one needs no copy.
    sum = (Words)_mm512_ternarylogic_epi32((__m512i)sum, x, y, a ^ b ^ c);
    return (Words)_mm512_ternarylogic_epi32(x, y, (__m512i)sum, (a & b) | ((a ^ b) & ~c));
  }

  using Line = std::uint16_t;
  static Words pick_lines(const Line* lines, const Deposit& input) {
    const __m512i both = _mm512_maskz_inserti64x4(
        0xFF, _mm512_castsi256_si512(load<__m256i>(lines + input.halves[0])),
        load<__m256i>(lines + input.halves[1]), 1);
    return (Words)_mm512_maskz_permutexvar_epi16(
        input.ones, _mm512_maskz_cvtepu8_epi16(~0U, load<__m256i>(input.lines)), both);
  }
  static u32 cycles_of(Words lines, int lane) {
    return _mm512_movepi16_mask((__m512i)(lines << (15 - lane)));
  }

  struct Counter {
    static constexpr int phases = 1, capacity = 128;
    Words sum;

    void add(Words bits, int /*phase*/) { add_single(bits); }
    void add_single(Words bits) { sum += (Words)_mm512_popcnt_epi32((__m512i)bits); }
    Words total() const { return sum; }
  };

  static Vector<float, lanes> fma(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }
  static Words add_pairs(Words sum, const u32* pair, Words weights) {
    return (Words)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)weights, (__m512i)repeat<1>(pair));
  }
  static Longs multiply_low(Longs a, u32 b) {
    return (Longs)_mm512_maskz_mul_epu32(0xFF, (__m512i)a, _mm512_set1_epi64(b));
  }
  static bool any(Longs bits) { return _mm512_test_epi64_mask((__m512i)bits, (__m512i)bits) != 0; }
  static u32 signs(Ints values) { return _mm512_movepi32_mask((__m512i)values); }
  static Ints rounded(Ints values, const double* factors, const double* offsets) {
    const auto half = [&](Vector<i32, 8> some, int at) {
      const __m512d exact =
          _mm512_fmadd_pd(_mm512_maskz_cvtepi32_pd(0xFF, (__m256i)some),
                          load<__m512d>(factors + at), load<__m512d>(offsets + at));
      return _mm512_maskz_cvtpd_epi32(0xFF, exact);
    };
    const __m256i low = half(__builtin_shufflevector(values, values, 0, 1, 2, 3, 4, 5, 6, 7), 0);
    const __m256i high =
        half(__builtin_shufflevector(values, values, 8, 9, 10, 11, 12, 13, 14, 15), 8);
    return (Ints)__builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
  }
  static Bytes shuffle(Bytes table, Bytes at) {
    return (Bytes)_mm512_shuffle_epi8((__m512i)table, (__m512i)at);
  }
  static Ints widen(const i16* from) {
    return (Ints)_mm512_maskz_cvtepi16_epi32(all, load<__m256i>(from));
  }
  static Ints gather(const i16* table, Ints at) {
    return (Ints)_mm512_mask_i32gather_epi32(__m512i{}, all, (__m512i)at, table, 2) & 0xFFFF;
  }
  static Ints gather(const i32* table, Ints at) {
    return (Ints)_mm512_mask_i32gather_epi32(__m512i{}, all, (__m512i)at, table, 4);
  }
};

}  // namespace

constinit const Isa avx512_isa = simd::kernels<Avx512>();

}  // namespace bitspike::detail::cpu
