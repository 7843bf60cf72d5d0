// The integer convolution: staging inputs, the register tiles, and storing sums.
#pragma once

#include <type_traits>

#include "bitspike/core/rules/integers.h"
#include "bitspike/cpu/simd/tiles.hpp"

namespace bitspike::detail::cpu::simd {

/// `out = convert(in, column)` for every element.
template <int piece, class In, class Out, class Convert>
static BS_INLINE void convert_rows(const void* from, Rows rows, void* to, const Convert& convert) {
  const auto* in = static_cast<const In*>(from);
  auto* out = static_cast<Out*>(to);
  for (i64 row = 0; row < rows.count; ++row, in += rows.in_stride, out += rows.out_stride) {
    in_pieces<piece>(0, rows.columns, [&]<int size>(i64 first, Constant<size>) {
      BS_VECTOR_LOOP for (int i = 0; i < size; ++i) {
        out[first + i] = static_cast<Out>(convert(in[first + i], first + i));
      }
    });
  }
}

template <class Simd, class In, class Out>
static void stage(const void* in, Rows rows, i32 zero, void* out) {
  convert_rows<2 * Simd::lanes, In, Out>(in, rows, out, [=](i32 x, i64) { return x - zero; });
}

template <class Simd, class Sum, class Out>
static void store_sums(const void* sums, Rows rows, void* out) {
  convert_rows<Simd::lanes, Sum, Out>(sums, rows, out, [](Sum sum, i64) { return sum; });
}

template <class Simd, class Sum>
static void store_int8(const void* sums, Rows rows, Requantise by, std::int8_t* out) {
  // Narrowing in a pass of its own lets the wide arithmetic use whole vectors.
  constexpr i64 most = 2 * Simd::lanes, strip = 32;
  i32 levels[strip * most];
  const auto level = [=](Sum sum, i64 filter) {
    const i32 multiplier = by.multiplier[filter], bias = by.bias[filter];
    return sizeof sum == 4 ? int8_of_sum(static_cast<i32>(sum), multiplier, bias, by.shift, by.zero)
                           : int8_of_wide_sum(sum, multiplier, bias, by.shift, by.zero);
  };
  for (i64 row = 0; row < rows.count; row += strip) {
    const i64 count = smaller(strip, rows.count - row);
    convert_rows<Simd::lanes, Sum, i32>(static_cast<const Sum*>(sums) + row * rows.in_stride,
                                        {count, rows.columns, rows.in_stride, most}, levels, level);
    store_sums<Simd, i32, std::int8_t>(levels, {count, rows.columns, most, rows.out_stride},
                                       out + row * rows.out_stride);
  }
}

template <class Simd, bool lanewise, int vectors>
static void multiply_integers(const Tile<u32>& tile, const u32* start) {
  using Words = typename Simd::Words;
  constexpr int rows = lanewise ? 4 : Simd::real_rows;
  accumulate<Simd, rows, vectors>(tile, start, [](Words sum, const u32* input, Words weights) {
    return lanewise ? sum + load<Words>(input) * weights : Simd::add_pairs(sum, input, weights);
  });
}

template <class Simd>
static void widen(const u32* sums, bool split, i64* totals, i64 count) {
  const auto* parts = reinterpret_cast<const i32*>(sums);
  for (i64 at = 0; at < count; at += Simd::lanes) {
    if (split) {
      BS_VECTOR_LOOP for (int i = 0; i < Simd::lanes; ++i) {
        totals[at + i] += parts[2 * at + i] + 256 * i64{parts[2 * at + Simd::lanes + i]};
      }
    } else {
      BS_VECTOR_LOOP for (int i = 0; i < Simd::lanes; ++i) totals[at + i] += parts[at + i];
    }
  }
}

/// Four rows of as many filters as a vector holds of `Sum`. A register that wraps has the exact sum
/// until it first overflows, so only its last value needs to be wrapped.
template <class Simd, class Sum, bool wraps, bool lanewise>
static i64 limited_tile(const LimitedProducts& job, i64 row, i64 filter) {
  constexpr int rows = 4, lanes = 4 * Simd::lanes / sizeof(Sum);
  using Factors = Vector<i32, lanes>;
  using Sums = Vector<Sum, lanes>;
  using Unsigned = Vector<std::make_unsigned_t<Sum>, lanes>;
  const Tile<u32>& tile = job.tile;
  const Sums high = Sums{} + ((Sum{1} << (job.bits - 1)) - 1);
  const Sums low = ~high;
  const u32* inputs[rows];
  Sums sums[rows] = {}, changes[rows] = {};
  BS_UNROLL for (int r = 0; r < rows; ++r) {
    inputs[r] = tile.image + tile.rows[smaller(row + r, tile.row_count - 1)];
  }
  for (i64 step = 0; step < tile.step_count; ++step) {
    const auto weights = load<Factors>(tile.panel + step * Simd::lanes + filter);
    BS_UNROLL for (int r = 0; r < rows; ++r) {
      const u32* input = inputs[r] + tile.steps[step];
      const Factors products =
          weights * (lanewise ? load<Factors>(input + filter) : Factors{} + load<i32>(input));
      const auto exact =
          (Sums)((Unsigned)sums[r] + (Unsigned) __builtin_convertvector(products, Sums));
      const Sums kept = larger(smaller(exact, high), low);
      changes[r] |= kept ^ exact;
      sums[r] = wraps ? exact : kept;
    }
  }
  Sum changed[rows][lanes];
  BS_UNROLL for (int r = 0; r < rows; ++r) {
    const auto wrapped = (Sums)(((Unsigned)sums[r] - (Unsigned)low) & (Unsigned)(high - low)) + low;
    store(static_cast<Sum*>(job.sums) + smaller(row + r, tile.row_count - 1) * Simd::lanes + filter,
          wrapped);
    store(changed[r], changes[r]);
  }
  i64 overflowed = 0;
  for (i64 r = 0; r < smaller<i64>(rows, tile.row_count - row); ++r) {
    for (int i = 0; i < lanes; ++i) overflowed += changed[r][i] != 0 ? 1 : 0;
  }
  return overflowed;
}

/// Spare lanes have weights of zero, and never overflow.
template <class Simd, class Sum>
static i64 multiply_limited(const LimitedProducts& job) {
  constexpr decltype(&limited_tile<Simd, Sum, false, false>) tiles[2][2] = {
      {limited_tile<Simd, Sum, false, false>, limited_tile<Simd, Sum, false, true>},
      {limited_tile<Simd, Sum, true, false>, limited_tile<Simd, Sum, true, true>}};
  i64 overflowed = 0;
  for (i64 filter = 0; filter < job.filters; filter += 4 * Simd::lanes / sizeof(Sum)) {
    for (i64 row = 0; row < job.tile.row_count; row += 4) {
      overflowed += tiles[job.wraps][job.lanewise](job, row, filter);
    }
  }
  return overflowed;
}

}  // namespace bitspike::detail::cpu::simd
