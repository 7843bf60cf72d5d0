// The loops of the layers that always run in float32, which the compiler vectorises.
#pragma once

#include "bitspike/core/rules/activations.h"
#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

static void activation(const Activation& step, const float* in, float* __restrict out, i64 count) {
  const float first = step.first, second = step.second;
  as_constant<activation_kinds>(step.kind, [&]<int kind>(Constant<kind>) {
    for (i64 i = 0; i < count; ++i) out[i] = activate(kind, in[i], first, second);
  });
}

/// Vectors lie along the row.
template <bool logarithm>
static void softmax_of_row(const float* in, float* __restrict out, i64 length) {
  float largest = -__builtin_inff();
  for (i64 i = 0; i < length; ++i) largest = max_real(largest, in[i]);
  for (i64 i = 0; i < length; ++i) out[i] = exp_real(in[i] - largest);
  float total = 0;
  for (i64 i = 0; i < length; ++i) total += out[i];
  for (i64 i = 0; i < length; ++i) out[i] = softmax_real(in[i] - largest, total, logarithm);
}

/// Vectors lie across `count` neighbouring rows.
template <bool logarithm>
static void softmax_of_rows(const Softmax& step, const float* in, float* __restrict out,
                            i64 count) {
  if (step.inner == 1) return softmax_of_row<logarithm>(in, out, step.length);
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
