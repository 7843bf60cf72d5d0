// Builds the table of kernels from the primitives of one instruction set. See docs/cpu.md.
#pragma once

#include "bitspike/cpu/simd/combine.hpp"
#include "bitspike/cpu/simd/counts.hpp"
#include "bitspike/cpu/simd/elementwise.hpp"
#include "bitspike/cpu/simd/expressions.hpp"
#include "bitspike/cpu/simd/gates.hpp"
#include "bitspike/cpu/simd/integers.hpp"
#include "bitspike/cpu/simd/lines.hpp"
#include "bitspike/cpu/simd/pooling.hpp"
#include "bitspike/cpu/simd/row_tables.hpp"
#include "bitspike/cpu/simd/sparse.hpp"
#include "bitspike/cpu/simd/spikes.hpp"
#include "bitspike/cpu/simd/stateful.hpp"
#include "bitspike/cpu/simd/streams.hpp"
#include "bitspike/cpu/simd/sums.hpp"
#include "bitspike/cpu/simd/tiles.hpp"

namespace bitspike::detail::cpu::simd {

template <class Simd, class Sum>
static constexpr SumKernels sum_kernels() {
  return {multiply_limited<Simd, Sum>,
          {store_sums<Simd, Sum, i32>, store_sums<Simd, Sum, i64>},
          store_int8<Simd, Sum>};
}

template <class Simd>
static constexpr ArithmeticKernels arithmetic_kernels() {
  return {
      .combine = combine<Simd>,
      .transpose_bytes = transpose_bytes,
      .fold = {fold<Simd, float, float>, fold<Simd, i32, i64>, fold<Simd, u32, u64>},
      .fold_totals = fold<Simd, u64, u64>,
      .causal_conv = causal_conv,
      .gated_delta = gated_delta<Simd>,
      .multiply_lanes = multiply_lanes<Simd>,
      .mark_inputs = mark_inputs,
      .multiply_marked = multiply_marked<Simd>,
      .sparse_density = Simd::sparse_density,
      .stage = {{stage<Simd, i32, i32>, stage<Simd, i32, i16>},
                {stage<Simd, std::int8_t, i32>, stage<Simd, std::int8_t, i16>}},
      .multiply_integers = {{multiply_integers<Simd, false, 1>, multiply_integers<Simd, false, 2>},
                            {multiply_integers<Simd, true, 1>, multiply_integers<Simd, true, 2>}},
      .widen = widen<Simd>,
      .sums = {sum_kernels<Simd, i32>(), sum_kernels<Simd, i64>()}};
}

template <class Simd, int spread>
static constexpr BitKernels bit_kernels() {
  if constexpr (spread > Simd::lanes) {
    return {};
  } else {
    return {subtract_pairs<Simd, spread>, add_masked<Simd, spread>, store_counts<Simd, spread>};
  }
}

template <class Simd>
static constexpr Isa kernels() {
  constexpr int long_lanes = Simd::lanes < count_multiple ? count_multiple : Simd::lanes;
  return {.lanes = Simd::lanes,
          .step_seconds = Simd::step_seconds,
          .gather_seconds = Simd::gather_seconds,
          .bits = {bit_kernels<Simd, 1>(), bit_kernels<Simd, 2>(), bit_kernels<Simd, 4>(),
                   bit_kernels<Simd, 8>(), bit_kernels<Simd, 16>()},
          .split = split,
          .compare = compare<Simd>,
          .philox = philox_streams<Simd>,
          .short_sums = {scatter<i16, 2 * Simd::lanes>, collect<Simd, i16>},
          .long_sums = {scatter<i32, long_lanes>, collect<Simd, i32>},
          .shuffled = {scatter_shuffled<Simd>, collect<Simd, i16>},
          .level_pairs = {scatter_level_pairs<Simd>, collect<Simd, i32>},
          .cascade = {scatter_cascade<Simd>, collect<Simd, i32>},
          .spaced = {{scatter_spaced<Simd, i16>, collect<Simd, i32>},
                     {scatter_spaced<Simd, i32>, collect<Simd, i32>}},
          .sum_by_rows = sum_by_rows<Simd>,
          .scatter_cycle = {scatter_cycle<false, 2 * Simd::lanes>,
                            scatter_cycle<true, 2 * Simd::lanes>},
          .multiply_reals = {multiply_reals<Simd, 1>, multiply_reals<Simd, 2>},
          .store_reals = store_reals<Simd>,
          .transpose = transpose<Simd>,

          .activation = activation,
          .softmax = {softmax_of_rows<false>, softmax_of_rows<true>},
          .quantise = quantise,
          .resample = resample<Simd>,
          .pool = pool<Simd>,
          .max_of_wide = pool_largest<Simd, i64>,
          .levels_of_sums = {levels_of_sums<i32>, levels_of_sums<i64>},
          .reals_of_sums = {reals_of_sums<i32>, reals_of_sums<i64>},
          .arithmetic = arithmetic_kernels<Simd>(),
          .spikes = spike_kernels<Simd>(),
          .expressions = expression_kernels(),
          .gates = gate_kernels<Simd>(),
          .lines = line_kernels<Simd>()};
}

}  // namespace bitspike::detail::cpu::simd
