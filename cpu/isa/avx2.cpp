#include <immintrin.h>

#include "bitspike/cpu/simd/kernels.hpp"

namespace bitspike::detail::cpu {
namespace {

using simd::add_to;
using simd::load;
using simd::Vector;

struct Avx2 {
  static constexpr int lanes = 8, bit_rows = 2, real_rows = 6;
  static constexpr double step_seconds = 0.9e-9, gather_seconds = 0.45e-9, sparse_density = 0.75;
  using Words = Vector<u32, lanes>;
  using Ints = Vector<i32, lanes>;
  using Longs = Vector<u64, lanes / 2>;
  using Bytes = Vector<std::uint8_t, 4 * lanes>;

  template <int spread>
  static Words repeat(const u32* from) {
    if constexpr (spread == 1) return Words{} + *from;
    if constexpr (spread == 2) return (Words)(Longs{} + load<u64>(from));
    if constexpr (spread == 4) return (Words)_mm256_broadcastsi128_si256(load<__m128i>(from));
    return load<Words>(from);
  }

  static Words gate(Words differ, Words input_parity, Words weight_parity) {
    return weight_parity ^
           (Words)_mm256_andnot_si256((__m256i)(input_parity ^ weight_parity), (__m256i)differ);
  }

  static Words as_gate(Words bits) { return bits; }

  static Words add_bits(Words& sum, Words a, Words b) { return add_to(sum, a, b); }

  using Line = std::uint8_t;
  static Words pick_lines(const Line* lines, const Deposit& input) {
    return (Words)_mm256_shuffle_epi8(_mm256_setr_m128i(load<__m128i>(lines + input.halves[0]),
                                                        load<__m128i>(lines + input.halves[1])),
                                      load<__m256i>(input.lines));
  }
  static u32 cycles_of(Words lines, int lane) {
    return _mm256_movemask_epi8((__m256i)(lines << (7 - lane)));
  }

  /// Carry-save adders turn four vectors into one, whose nibbles are then looked up.
  struct Counter {
    static constexpr int phases = 4;
    static constexpr int capacity = phases * (255 / 8);
    Words ones, twos, waiting, carry;
    Bytes fours, singles;

    static Bytes count(Words bits) {
      const __m256i table = _mm256_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4, 0, 1,
                                             1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
      return (Bytes)_mm256_shuffle_epi8(table, (__m256i)(bits & 0x0F0F0F0F)) +
             (Bytes)_mm256_shuffle_epi8(table, (__m256i)(bits >> 4 & 0x0F0F0F0F));
    }
    static Words sum_of(Bytes bytes, char weight) {
      return (Words)_mm256_madd_epi16(
          _mm256_maddubs_epi16((__m256i)bytes, _mm256_set1_epi8(weight)), _mm256_set1_epi16(1));
    }

    BS_INLINE void add(Words bits, int phase) {
      if (phase % 2 == 0) waiting = bits;
      if (phase == 1) carry = add_to(ones, waiting, bits);
      if (phase == 3) fours += count(add_to(twos, carry, add_to(ones, waiting, bits)));
    }
    void add_single(Words bits) { singles += count(bits); }
    Words total() const {
      const Bytes pairs = count(twos);
      return sum_of(fours, 4) + sum_of(pairs + pairs + count(ones) + singles, 1);
    }
  };

  static Vector<float, lanes> fma(__m256 a, __m256 b, __m256 c) { return _mm256_fmadd_ps(a, b, c); }
  static Words add_pairs(Words sum, const u32* pair, Words weights) {
    return sum + (Words)_mm256_madd_epi16((__m256i)repeat<1>(pair), (__m256i)weights);
  }
  static Longs multiply_low(Longs a, u32 b) {
    return (Longs)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x(b));
  }
  static bool any(Longs bits) { return _mm256_testz_si256((__m256i)bits, (__m256i)bits) == 0; }
  static u32 signs(Ints values) { return _mm256_movemask_ps((__m256)values); }
  static Ints rounded(Ints values, const double* factors, const double* offsets) {
    const auto half = [&](__m128i some, int at) {
      return _mm256_cvtpd_epi32(_mm256_fmadd_pd(
          _mm256_cvtepi32_pd(some), load<__m256d>(factors + at), load<__m256d>(offsets + at)));
    };
    return (Ints)_mm256_setr_m128i(half(_mm256_castsi256_si128((__m256i)values), 0),
                                   half(_mm256_extracti128_si256((__m256i)values, 1), 4));
  }
  static Bytes shuffle(Bytes table, Bytes at) {
    return (Bytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)at);
  }
  static Vector<i16, 16> with_sign_of(Vector<i16, 16> signs, Vector<i16, 16> values) {
    return (Vector<i16, 16>)_mm256_sign_epi16((__m256i)values, (__m256i)signs);
  }
  static Ints widen(const i16* from) { return (Ints)_mm256_cvtepi16_epi32(load<__m128i>(from)); }
  static Ints gather(const i16* table, Ints at) {
    return (Ints)_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), (__m256i)at, 2) &
           0xFFFF;
  }
  static Ints gather(const i32* table, Ints at) {
    return (Ints)_mm256_i32gather_epi32(table, (__m256i)at, 4);
  }
};

}  // namespace

constinit const Isa avx2_isa = simd::kernels<Avx2>();

}  // namespace bitspike::detail::cpu
