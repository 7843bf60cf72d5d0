// See cpu/steps/streams/row_tables.hpp.
#pragma once

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

/// Line `w` gets each row's signed count of that input's product with a weight of rank `w`.
template <int lanes>
static BS_INLINE void make_row_table(const RowTables& job, const i32* levels, i16* table) {
  using Shorts = Vector<i16, lanes>;
  constexpr int vectors = RowTables::rows / lanes;
  Shorts magnitudes[vectors], signs[vectors], counts[vectors] = {};
  BS_UNROLL for (int v = 0; v < vectors; ++v) {
    Shorts own;
    for (int lane = 0; lane < lanes; ++lane) own[lane] = static_cast<i16>(levels[v * lanes + lane]);
    magnitudes[v] = own < 0 ? -own : own;
    signs[v] = own >> 15 | 1;
    store(table + v * lanes, Shorts{});
  }
  for (i64 cycle = 0; cycle < job.length; ++cycle) {
    table += RowTables::rows;
    const Shorts below = Shorts{} + static_cast<i16>(job.inputs_below[cycle]);
    BS_UNROLL for (int v = 0; v < vectors; ++v) {
      counts[v] += magnitudes[v] > below ? signs[v] : 0;
      store(table + v * lanes, counts[v]);
    }
  }
}

/// A value is 0 wherever its sign is.
template <class Simd, class Shorts>
static Shorts with_sign_of(Shorts signs, Shorts values) {
  if constexpr (requires { Simd::with_sign_of(signs, values); }) {
    return Simd::with_sign_of(signs, values);
  } else {
    return values * (signs >> 15 | 1);
  }
}

template <class Simd>
static void sum_by_rows(const RowTables& shared) {
  constexpr int lanes = 2 * Simd::lanes, rows = RowTables::rows, inputs = RowTables::inputs;
  using Shorts = Vector<i16, lanes>;
  const RowTables job = shared;
  const i64 count = job.filters * rows, table_size = (job.length + 1) * rows;
  const i64 without_overflow = 0x7FFF / job.length / inputs * inputs;
  i16 *short_sums = job.scratch, *tables = job.scratch + count;
  const i16* weights = job.weights;
  __builtin_memset(job.sums, 0, 4 * count);
  __builtin_memset(short_sums, 0, 2 * count);
  for (i64 first = 0; first < job.depth; first += without_overflow) {
    for (i64 at = first; at < smaller(first + without_overflow, job.depth); at += inputs) {
      for (int input = 0; input < inputs; ++input)
        make_row_table<lanes>(job, job.levels + (at + input) * rows, tables + input * table_size);
      for (i16* to = short_sums; to != tables; to += rows, weights += inputs) {
        Shorts sums[rows / lanes];
        BS_UNROLL for (int v = 0; v < rows / lanes; ++v) sums[v] = load<Shorts>(to + v * lanes);
        BS_UNROLL for (int input = 0; input < inputs; ++input) {
          const i16* line = tables + input * table_size + __builtin_abs(weights[input]) * i64{rows};
          const Shorts sign = Shorts{} + weights[input];
          BS_UNROLL for (int v = 0; v < rows / lanes; ++v) {
            sums[v] += with_sign_of<Simd>(sign, load<Shorts>(line + v * lanes));
          }
        }
        BS_UNROLL for (int v = 0; v < rows / lanes; ++v) store(to + v * lanes, sums[v]);
      }
    }
    for (i64 at = 0; at < count; at += Simd::lanes) {
      store(job.sums + at,
            load<Vector<i32, Simd::lanes>>(job.sums + at) + Simd::widen(short_sums + at));
      store(short_sums + at, Vector<i16, Simd::lanes>{});
    }
  }
}

}  // namespace bitspike::detail::cpu::simd
