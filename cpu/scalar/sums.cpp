// The steps that add up numbers or their products.

#include <array>
#include <bit>

#include "bitspike/core/rules/delta.h"
#include "bitspike/core/rules/exp.h"
#include "bitspike/core/rules/integers.h"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

template <class Total, class T>
Total tree_sum(const T* values, i64 count, i64 stride) {
  if (count == 1) return values[0];
  const auto half = static_cast<i64>(std::bit_ceil(static_cast<u64>(count)) / 2);
  return tree_sum<Total>(values, half, stride) +
         tree_sum<Total>(values + half * stride, count - half, stride);
}

float row_times(const float* row, const float* vector, i64 size) {
  std::array<float, BS_DELTA_CHAINS> chains{};
  for (i64 j = 0; j < size; ++j) {
    chains[j % BS_DELTA_CHAINS] = BS_FMA(row[j], vector[j], chains[j % BS_DELTA_CHAINS]);
  }
  return finish_sum(tree_sum<float>(chains.data(), BS_DELTA_CHAINS, 1));
}

}  // namespace

void execute(const Sum& step, const Sample& sample) {
  const auto& [outer, length, inner, of] = step;
  for (i64 i = 0; i < outer * inner; ++i) {
    const i64 first = i / inner * length * inner + i % inner;
    if (of == Sum::Of::reals) {
      sample.out<float>()[i] =
          finish_sum(tree_sum<float>(sample.in<float>() + first, length, inner));
    } else if (of == Sum::Of::signed_integers) {
      sample.out<i64>()[i] = tree_sum<i64>(sample.in<i32>() + first, length, inner);
    } else {
      sample.out<u64>()[i] = tree_sum<u64>(sample.in<u32>() + first, length, inner);
    }
  }
}

void execute(const RealConv& step, const Sample& sample) {
  const auto* inputs = sample.in<float>();
  for (i64 i = 0; i < step.shape.outputs(); ++i) {
    float sum = step.bias[i % step.shape.filters];
    for_each_product(step.shape, i,
                     [&](i64 x, i64 w) { sum = BS_FMA(inputs[x], step.weights[w], sum); });
    sample.out<float>()[i] = step.relu ? relu_real(finish_sum(sum)) : finish_sum(sum);
  }
}

void execute(const IntConv& step, const Sample& sample) {
  const auto& limit = step.accumulator;
  const auto& int8 = step.int8;
  const auto* bytes = sample.in<std::int8_t>();
  const auto* levels = sample.in<i32>();
  for (i64 i = 0; i < step.shape.outputs(); ++i) {
    i64 sum = 0;
    bool overflowed = false;
    for_each_product(step.shape, i, [&](i64 x, i64 w) {
      const i64 exact = sum + i64{int8 ? bytes[x] - int8->input_zero : levels[x]} * step.weights[w];
      sum = limit ? accumulated(exact, limit->bits, limit->wraps) : exact;
      overflowed = overflowed || sum != exact;
    });
    if (limit) add_to_tally(sample.batch, limit->tally, overflowed);
    const i64 filter = i % step.shape.filters;
    if (int8) {
      sample.out<std::int8_t>()[i] = static_cast<std::int8_t>(int8_of_wide_sum(
          sum, int8->multiplier[filter], int8->bias[filter], int8->shift, int8->output_zero));
    } else if (step.wide) {
      sample.out<i64>()[i] = sum;
    } else {
      sample.out<i32>()[i] = static_cast<i32>(sum);
    }
  }
}

void execute(const CausalConv& step, const Sample& sample) {
  const i64 kept = step.taps - 1;
  for (i64 channel = 0; channel < step.channels; ++channel) {
    float* window = sample.state<float>() + channel * kept;
    float sum = 0;
    for (i64 tap = 0; tap < step.taps; ++tap) {
      const float x = tap < kept ? window[tap] : sample.in<float>()[channel];
      sum = BS_FMA(x, step.weights[channel * step.taps + tap], sum);
      if (tap > 0) window[tap - 1] = canonical(x);
    }
    sample.out<float>()[channel] = silu_real(finish_sum(sum));
  }
}

void execute(const GatedDelta& step, const Sample& sample) {
  for (i64 i = 0; i < step.heads * step.values; ++i) {
    const i64 head = i / step.values;
    const float* query = sample.in<float>(0) + head * step.keys;
    const float* key = sample.in<float>(1) + head * step.keys;
    float* row = sample.state<float>() + i * step.keys;
    for (i64 j = 0; j < step.keys; ++j) row[j] *= sample.in<float>(3)[head];
    const float correction = delta_correction(
        sample.in<float>(2)[i], row_times(row, key, step.keys), sample.in<float>(4)[head]);
    for (i64 j = 0; j < step.keys; ++j) row[j] = delta_update(row[j], correction, key[j]);
    sample.out<float>()[i] = delta_output(row_times(row, query, step.keys), step.scale);
  }
}

}  // namespace bitspike::detail::cpu::scalar
