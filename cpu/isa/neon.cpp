#include <arm_neon.h>

#include "bitspike/cpu/simd/kernels.hpp"

namespace bitspike::detail::cpu {
namespace {

using simd::load;
using simd::Vector;

struct Neon {
  static constexpr int lanes = 4, bit_rows = 8, real_rows = 8;
  static constexpr double step_seconds = 0.5e-9, gather_seconds = 0.5e-9, sparse_density = 0.5;
  using Words = Vector<u32, lanes>;
  using Ints = Vector<i32, lanes>;
  using Longs = Vector<u64, lanes / 2>;

  template <int spread>
  static Words repeat(const u32* from) {
    if constexpr (spread == 1) return vld1q_dup_u32(from);
    if constexpr (spread == 2) return (Words)vdupq_n_u64(load<u64>(from));
    return load<Words>(from);
  }

  /// The complement of the gate, whose `~` then applies to the weights, once for all rows.
  static Words gate(Words differ, Words input_parity, Words weight_parity) {
    return vbslq_u32(differ, input_parity, ~weight_parity);
  }

  static Words as_gate(Words bits) { return ~bits; }

  static Words add_bits(Words& sum, Words a, Words b) {
    const Words odd = a ^ b, carried = vbslq_u32(odd, sum, a);
    sum ^= odd;
    return carried;
  }

  /// In a vector, the second half of a span takes the high nibbles.
  using Line = std::uint8_t;
  static Words pick_lines(const Line* lines, const Deposit& input) {
    const uint8x16_t first = vqtbl1q_u8(vld1q_u8(lines + input.halves[0]), vld1q_u8(input.lines));
    const uint8x16_t second =
        vqtbl1q_u8(vld1q_u8(lines + input.halves[1]), vld1q_u8(input.lines + 16) - 16);
    return (Words)vsliq_n_u8(first, second, 4);
  }
  static u32 cycles_of(Words lines, int lane) {
    const auto half = [&](int bit) {
      const Longs bytes = ((Longs)lines >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56;
      return static_cast<u32>(bytes[0] | bytes[1] << 8);
    };
    return half(lane) | half(lane + 4) << 16;
  }

  /// Counts zeros, to match `gate`. Bytes are widened once in four steps.
  struct Counter {
    static constexpr int phases = 4, capacity = 512;
    uint8x16_t bytes;
    uint16x8_t shorts;
    u32 vectors;

    BS_INLINE void add(Words bits, int phase) {
      const uint8x16_t counts = vcntq_u8((uint8x16_t)bits);
      bytes = phase == 0 ? counts : bytes + counts;
      if (phase == phases - 1) shorts = vpadalq_u8(shorts, bytes);
      ++vectors;
    }
    void add_single(Words bits) {
      shorts = vpadalq_u8(shorts, vcntq_u8((uint8x16_t)bits));
      ++vectors;
    }
    Words total() const { return 32 * vectors - vpaddlq_u16(shorts); }
  };

  static Vector<float, lanes> fma(float32x4_t a, float32x4_t b, float32x4_t c) {
    return vfmaq_f32(c, b, a);
  }
  static Words add_pairs(Words sum, const u32* pair, Words weights) {
    const auto inputs = (int16x4_t)vld1_dup_u32(pair);
    const Ints firsts = vmlal_lane_s16((Ints)sum, vmovn_s32((Ints)weights), inputs, 0);
    return (Words)vmlal_lane_s16(firsts, vshrn_n_s32((Ints)weights, 16), inputs, 1);
  }
  static Longs multiply_low(Longs a, u32 b) { return vmull_n_u32(vmovn_u64(a), b); }
  static bool any(Longs bits) { return vmaxvq_u32((Words)bits) != 0; }
  static u32 signs(Ints values) { return vaddvq_u32((Words)(values < 0) & Words{1, 2, 4, 8}); }
  static Ints rounded(Ints values, const double* factors, const double* offsets) {
    const auto half = [&](int32x2_t some, int at) {
      const float64x2_t exact = vfmaq_f64(vld1q_f64(offsets + at), vcvtq_f64_s64(vmovl_s32(some)),
                                          vld1q_f64(factors + at));
      return vmovn_s64(vcvtnq_s64_f64(exact));
    };
    return vcombine_s32(half(vget_low_s32(values), 0), half(vget_high_s32(values), 2));
  }
  static Vector<std::uint8_t, 16> shuffle(uint8x16_t table, uint8x16_t at) {
    return vqtbl1q_u8(table, at & 0x8F);
  }
  static Ints widen(const i16* from) { return vmovl_s16(vld1_s16(from)); }
  template <class Entry>
  static Ints gather(const Entry* table, Ints at) {
    return Ints{table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
  }
};

}  // namespace

constinit const Isa neon_isa = simd::kernels<Neon>();

}  // namespace bitspike::detail::cpu
