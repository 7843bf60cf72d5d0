// Sums in the tree of neighbours. Filling it up with zeros changes at most the sign of a zero,
// which `finish_sum` drops.
#pragma once

#include <type_traits>

#include "bitspike/core/rules/floats.h"
#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

/// The sums of neighbouring lanes: those of `a`, then those of `b`. Shuffles within four lanes are
/// the cheap ones, so it takes two of these and puts the sums in order afterwards.
template <class V, int... lane>
static BS_INLINE V add_neighbours(V a, V b, std::integer_sequence<int, lane...> /*lanes*/) {
  constexpr int lanes = sizeof...(lane), half = lanes / 2;
  constexpr auto even = [](int at) { return at / 4 * 4 + at % 2 * 2 + at / 2 % 2 * lanes; };
  const V sums = __builtin_shufflevector(a, b, even(lane)...) +
                 __builtin_shufflevector(a, b, (even(lane) + 1)...);
  return __builtin_shufflevector(sums, sums, (lane % half / 2 * 4 + lane / half * 2 + lane % 2)...);
}

/// Lane i is the sum of the i-th `run` values.
template <int lanes, int run>
static BS_INLINE Vector<float, lanes> add_runs(const float* values) {
  if constexpr (run == 1) {
    return load<Vector<float, lanes>>(values);
  } else {
    return add_neighbours(add_runs<lanes, run / 2>(values),
                          add_runs<lanes, run / 2>(values + lanes * run / 2),
                          std::make_integer_sequence<int, lanes>{});
  }
}

template <class Total, int count, class In>
static BS_INLINE Total add_lines(const In* const* lines, i64 column) {
  if constexpr (count == 1) {
    return lines[0][column];
  } else {
    return add_lines<Total, count / 2>(lines, column) +
           add_lines<Total, count / 2>(lines + count / 2, column);
  }
}

template <class Simd, class In, class Total>
static void fold(const void* from, Rows rows, void* to) {
  constexpr int lanes = Simd::lanes;
  constexpr bool reals = std::is_same_v<In, float>;
  static constexpr In zeros[max_fold_columns] = {};
  const auto* in = static_cast<const In*>(from);
  auto* out = static_cast<Total*>(to);
  const In* lines[fold_rows];
  const auto add = [&]<int size>(i64 first, Constant<size>) {
    BS_VECTOR_LOOP for (int i = 0; i < size; ++i) {
      const auto sum = add_lines<Total, fold_rows>(lines, first + i);
      if constexpr (reals) out[first + i] = finish_sum(sum);
      if constexpr (!reals) out[first + i] = sum;
    }
  };

  i64 row = 0;
  for (; rows.in_stride == 1 && row + fold_rows * lanes <= rows.count; row += fold_rows * lanes) {
    if constexpr (reals) {
      // More than one row is left, so a later fold finishes these sums.
      store(out, add_runs<lanes, fold_rows>(in + row));
    } else {
      // Integers may add in any order.
      BS_UNROLL for (int i = 0; i < fold_rows; ++i) lines[i] = in + row + i * lanes;
      add(0, Constant<lanes>{});
    }
    out += lanes;
  }
  for (; row < rows.count; row += fold_rows, out += rows.columns) {
    BS_UNROLL for (int i = 0; i < fold_rows; ++i) {
      lines[i] = row + i < rows.count ? in + (row + i) * rows.in_stride : zeros;
    }
    in_pieces<lanes>(0, rows.columns, add);
  }
}

}  // namespace bitspike::detail::cpu::simd
