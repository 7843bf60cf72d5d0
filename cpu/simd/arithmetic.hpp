// Builds the table of the kernels on whole numbers and reals.
#pragma once

#include "bitspike/cpu/simd/combine.hpp"
#include "bitspike/cpu/simd/integers.hpp"
#include "bitspike/cpu/simd/sparse.hpp"
#include "bitspike/cpu/simd/stateful.hpp"
#include "bitspike/cpu/simd/sums.hpp"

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

}  // namespace bitspike::detail::cpu::simd
