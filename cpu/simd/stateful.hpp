// One step of the causal convolution, and of the delta rule.
#pragma once

#include "bitspike/core/rules/delta.h"
#include "bitspike/core/rules/exp.h"
#include "bitspike/cpu/simd/sums.hpp"

namespace bitspike::detail::cpu::simd {

static void causal_conv(const Taps& job, float* __restrict out, i64 count) {
  for (i64 i = 0; i < count; ++i) out[i] = 0;
  for (i64 tap = 0; tap < job.taps; ++tap) {
    const float* inputs = job.inputs + tap * job.input_stride;
    const float* weights = job.weights + tap * job.weight_stride;
    for (i64 i = 0; i < count; ++i) out[i] = BS_FMA(inputs[i], weights[i], out[i]);
  }
  for (i64 i = 0; i < count; ++i) out[i] = silu_real(finish_sum(out[i]));
}

/// For each of `rows` rows, the sum over columns of `element(row, column)` times `vector[column]`.
/// The chains of all rows are added up together, so that this too fills the lanes.
template <int lanes, class Element>
static BS_INLINE Vector<float, lanes> rows_times(const Element& element, i64 rows, i64 columns,
                                                 const float* vector) {
  alignas(64) float all[lanes][BS_DELTA_CHAINS];
  for (i64 row = 0; row < lanes; ++row) {
    float* chains = all[row];
    const auto extend = [&]<int size>(i64 column, i64 chain, Constant<size>) {
      BS_VECTOR_LOOP for (int i = 0; i < size; ++i) {
        chains[chain + i] = BS_FMA(element(row, column + i), vector[column + i], chains[chain + i]);
      }
    };
    BS_UNROLL for (int i = 0; i < BS_DELTA_CHAINS; i += lanes) {
      store(chains + i, Vector<float, lanes>{});
    }
    if (row >= rows) continue;
    i64 column = 0;
    for (; column + BS_DELTA_CHAINS <= columns; column += BS_DELTA_CHAINS) {
      BS_UNROLL for (int i = 0; i < BS_DELTA_CHAINS; i += lanes) {
        extend(column + i, i, Constant<lanes>{});
      }
    }
    in_pieces<lanes>(column, columns, [&](i64 at, auto size) { extend(at, at - column, size); });
  }
  return add_runs<lanes, BS_DELTA_CHAINS>(all[0]);
}

template <class Simd>
static void gated_delta(const DeltaStep& step) {
  const DeltaStep job = step;
  const auto decayed = [&](i64 row, i64 column) {
    return job.state[row * job.keys + column] * job.decay;
  };
  float sums[Simd::lanes];
  store(sums, rows_times<Simd::lanes>(decayed, job.rows, job.keys, job.key));
  for (i64 row = 0; row < job.rows; ++row) {
    sums[row] = delta_correction(job.values[row], finish_sum(sums[row]), job.beta);
  }
  const auto updated = [&](i64 row, i64 column) {
    return job.new_state[row * job.keys + column] =
               delta_update(decayed(row, column), sums[row], job.key[column]);
  };
  store(sums, rows_times<Simd::lanes>(updated, job.rows, job.keys, job.query));
  for (i64 row = 0; row < job.rows; ++row) {
    job.out[row] = delta_output(finish_sum(sums[row]), job.scale);
  }
}

}  // namespace bitspike::detail::cpu::simd
