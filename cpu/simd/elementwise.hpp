// Loops over the rules, which the compiler vectorises.
#pragma once

#include "bitspike/core/rules/activations.h"
#include "bitspike/core/rules/levels.h"
#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

static BS_INLINE void transpose_4x4(const u32* in, i64 in_stride, u32* out, i64 out_stride) {
  using Quad = Vector<u32, 4>;
  Quad rows[4];
  BS_UNROLL for (int i = 0; i < 4; ++i) rows[i] = load<Quad>(in + i * in_stride);
  const Quad pairs[4] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                         __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5),
                         __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
                         __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
  BS_UNROLL for (int i = 0; i < 4; i += 2) {
    store(out + i * out_stride, __builtin_shufflevector(pairs[i], pairs[i + 1], 0, 1, 4, 5));
    store(out + (i + 1) * out_stride, __builtin_shufflevector(pairs[i], pairs[i + 1], 2, 3, 6, 7));
  }
}

template <class Simd>
static void transpose(const u32* in, i64 in_stride, u32* out, i64 out_stride, i64 rows, i64 columns,
                      i64 size) {
  const auto copy = [&](i64 first_row, i64 end_row, i64 first_column, i64 end_column) {
    for (i64 column = first_column; column < end_column; ++column) {
      for (i64 row = first_row; row < end_row; ++row) {
        const u32* from = in + (row * in_stride + column) * size;
        u32* to = out + (column * out_stride + row) * size;
        in_pieces<Simd::lanes>(0, size, [&]<int words>(i64 at, Constant<words>) {
          __builtin_memcpy(to + at, from + at, sizeof(u32) * words);
        });
      }
    }
  };
  // A strip of rows fills whole cache lines of the output.
  constexpr i64 strip = 16;
  for (i64 first = 0; first < rows; first += strip) {
    const i64 end = smaller(first + strip, rows);
    const i64 quads_end = size == 1 ? end - (end - first) % 4 : first;
    const i64 quad_columns = columns - columns % 4;
    for (i64 column = 0; column < quad_columns; column += 4) {
      for (i64 row = first; row < quads_end; row += 4) {
        transpose_4x4(in + row * in_stride + column, in_stride, out + column * out_stride + row,
                      out_stride);
      }
    }
    copy(first, quads_end, quad_columns, columns);
    if (quads_end < end) copy(quads_end, end, 0, columns);
  }
}

/// Returns how many of the levels were clipped.
template <class Level>
static BS_INLINE u32 store_clipped(const Level& level_at, Clip clip, i32 offset, i32* out,
                                   i64 count) {
  u32 clipped = 0;
  for (i64 i = 0; i < count; ++i) {
    const i32 level = level_at(i);
    const i32 kept = clipped_level(level, clip);
    clipped += kept != level ? 1 : 0;
    out[i] = kept + offset;
  }
  return clipped;
}

static Tally quantise(const Quantise& step, const float* scale, const void* in, i32* out,
                      i64 count) {
  const auto* levels = static_cast<const i32*>(in);
  u32 nans = 0;
  if (scale != nullptr) {
    const auto* reals = static_cast<const float*>(in);
    const auto round = [&, factor = *scale](i32 rounding, i32 by_magnitude) BS_INLINE_LAMBDA {
      for (i64 i = 0; i < count; ++i)
        out[i] = rounded_level(reals[i], factor, rounding, by_magnitude);
    };
    for (i64 i = 0; i < count; ++i) nans += is_nan(reals[i]);
    // The usual rounding is the same on either side of zero, and as a constant it costs nothing.
    step.rounding == BS_ROUND_HALF_EVEN ? round(BS_ROUND_HALF_EVEN, 0)
                                        : round(step.rounding, step.by_magnitude);
    levels = out;
  }
  return {store_clipped([&](i64 i) { return levels[i]; }, step.clip, step.offset, out, count),
          nans};
}

template <class Sum>
static Tally levels_of_sums(const void* from, LevelScales scales, bool with_relu, Clip clip,
                            i32* out, i64 count) {
  const auto* sums = static_cast<const Sum*>(from);
  for (i64 i = 0; i < count; ++i) {
    out[i] = level_of_sum(sums[i], scales.multiplier[i], scales.bias[i], scales.shift[i]);
  }
  const auto level_at = [&](i64 i) { return with_relu ? relu_level(out[i]) : out[i]; };
  return {store_clipped(level_at, clip, 0, out, count), 0};
}

template <class Sum>
static void reals_of_sums(const void* sums, const float* scale, const float* bias, bool with_relu,
                          float* out, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    const auto sum = load<Sum>(static_cast<const Sum*>(sums) + i);
    const float value = sizeof sum == 4 ? real_of_sum(static_cast<i32>(sum), scale[i], bias[i])
                                        : real_of_wide_sum(sum, scale[i], bias[i]);
    out[i] = with_relu ? relu_real(value) : value;
  }
}

static void activation(const Activation& step, const float* in, float* __restrict out, i64 count) {
  const float first = step.first, second = step.second;
  as_constant<activation_kinds>(step.kind, [&]<int kind>(Constant<kind>) {
    for (i64 i = 0; i < count; ++i) out[i] = activate(kind, in[i], first, second);
  });
}

/// It may miss a NaN, which reaches every result through the total anyway.
static BS_INLINE float largest_in_row(const float* in, i64 length) {
  constexpr int lanes = 8;
  using Reals = Vector<float, lanes>;
  float largest = -__builtin_inff();
  Reals some = Reals{} + largest;
  i64 i = 0;
  for (; i + lanes <= length; i += lanes) some = larger(load<Reals>(in + i), some);
  for (; i < length; ++i) largest = larger(in[i], largest);
  for (int lane = 0; lane < lanes; ++lane) largest = larger<float>(some[lane], largest);
  return largest;
}

/// Vectors lie along the rows. Each total is a chain, so those of several rows go side by side.
template <bool logarithm, int rows>
static void softmax_along_rows(const float* in, float* __restrict out, i64 length) {
  float largest[rows], total[rows] = {};
  BS_NO_UNROLL for (int row = 0; row < rows; ++row) {
    const float own = largest[row] = largest_in_row(in + row * length, length);
    for (i64 i = row * length; i < (row + 1) * length; ++i) out[i] = exp_real(in[i] - own);
  }
  for (i64 i = 0; i < length; ++i) {
    BS_UNROLL for (int row = 0; row < rows; ++row) total[row] += out[row * length + i];
  }
  BS_NO_UNROLL for (int row = 0; row < rows; ++row) {
    const float own = largest[row], sum = total[row];
    // The exponentials of `softmax_real` are there already.
    for (i64 i = row * length; i < (row + 1) * length; ++i)
      out[i] = logarithm ? softmax_real(in[i] - own, sum, 1) : canonical(out[i] / sum);
  }
}

/// With an inner axis, vectors lie across `count` neighbouring rows.
template <bool logarithm>
static void softmax_of_rows(const Softmax& step, const float* in, float* __restrict out,
                            i64 count) {
  if (step.inner == 1) {
    return in_pieces<8>(0, count, [&]<int rows>(i64 row, Constant<rows>) {
      softmax_along_rows<logarithm, rows>(in + row * step.length, out + row * step.length,
                                          step.length);
    });
  }
  const auto each = [&, end = step.length * step.inner, inner = step.inner](const auto& visit) {
    for (i64 first = 0; first < end; first += inner) {
      for (i64 row = 0; row < count; ++row) visit(first + row, row);
    }
  };
  float largest[max_softmax_rows], total[max_softmax_rows];
  for (i64 row = 0; row < count; ++row) {
    largest[row] = -__builtin_inff();
    total[row] = 0;
  }
  each([&](i64 i, i64 row) { largest[row] = max_real(largest[row], in[i]); });
  each([&](i64 i, i64 row) { total[row] += exp_real(in[i] - largest[row]); });
  each([&](i64 i, i64 row) { out[i] = softmax_real(in[i] - largest[row], total[row], logarithm); });
}

}  // namespace bitspike::detail::cpu::simd
