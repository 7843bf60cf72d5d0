// The steps that move, combine, pool or scale single values.

#include <algorithm>
#include <cstring>
#include <limits>

#include "bitspike/core/rules/levels.h"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

template <class T>
T max_level(const Window& window, i64 output, const T* levels) {
  T best = std::numeric_limits<T>::min();
  for_each_pooled(window, output, [&](i64 input) { best = std::max(best, levels[input]); });
  return best;
}

i32 clipped(i32 level, const Clip& clip, const Sample& sample) {
  const i32 kept = clipped_level(level, clip);
  add_to_tally(sample.batch, clip.tally, kept != level ? 1 : 0);
  return kept;
}

i32 mean_divisor(const Pool& step, i64 pixel) {
  const auto taps = [&](const Axis& axis, i64 output) {
    const bool pads = step.kind == Pool::Kind::mean_with_pads;
    const int first = axis.input(static_cast<int>(output), 0);
    return std::min(first + axis.kernel, axis.size + (pads ? axis.pad_after : 0)) -
           (pads ? first : std::max(first, 0));
  };
  const Axis& columns = step.window.columns;
  return taps(step.window.rows, pixel / columns.outputs) * taps(columns, pixel % columns.outputs);
}

}  // namespace

void execute(const Transpose& step, const Sample& sample) {
  const auto& [rows, columns, bytes] = step;
  for (i64 i = 0; i < rows * columns; ++i) {
    std::memcpy(sample.out<char>() + (i % columns * rows + i / columns) * bytes,
                sample.in<char>() + i * bytes, bytes);
  }
}

void execute(const Elementwise& step, const Sample& sample) {
  const auto& [a, b] = step.operands;
  const float* as = a.constant ? a.constant->data() : sample.in<float>(0);
  const float* bs = b.constant ? b.constant->data() : sample.in<float>(a.constant ? 0 : 1);
  for (i64 i = 0, count = element_count(step.shape); i < count; ++i) {
    i64 in_a = 0;
    i64 in_b = 0;
    for (i64 axis = std::ssize(step.shape) - 1, rest = i; axis >= 0; rest /= step.shape[axis--]) {
      in_a += rest % step.shape[axis] * a.strides[axis];
      in_b += rest % step.shape[axis] * b.strides[axis];
    }
    sample.out<float>()[i] = operate(static_cast<int>(step.op), as[in_a], bs[in_b]);
  }
}

void execute(const Pool& step, const Sample& sample) {
  const Window& window = step.window;
  for (i64 i = 0; i < window.output_pixels() * window.channels; ++i) {
    const i32 divisor = mean_divisor(step, i / window.channels);
    if (step.kind == Pool::Kind::max && step.number == Number::level) {
      sample.out<i32>()[i] = max_level(window, i, sample.in<i32>());
    } else if (step.kind == Pool::Kind::max) {
      float best = -std::numeric_limits<float>::infinity();
      for_each_pooled(window, i, [&](i64 at) { best = max_real(best, sample.in<float>()[at]); });
      sample.out<float>()[i] = best;
    } else if (step.number == Number::level) {
      i64 sum = 0;
      for_each_pooled(window, i, [&](i64 at) { sum += sample.in<i32>()[at]; });
      sample.out<i32>()[i] =
          step.kind == Pool::Kind::sum ? level_of_sum(sum, 1, 0, 0) : mean_level(sum, divisor);
    } else {
      float sum = 0;
      for_each_pooled(window, i, [&](i64 at) { sum += sample.in<float>()[at]; });
      sample.out<float>()[i] =
          step.kind == Pool::Kind::sum ? finish_sum(sum) : mean_real(sum, divisor);
    }
  }
}

void execute(const Quantise& step, const Sample& sample) {
  const auto& [count, scale, clip, offset, rounding, by_magnitude] = step;
  for (i64 i = 0; i < count; ++i) {
    if (scale) add_to_tally(sample.batch, clip.tally + 1, is_nan(sample.in<float>()[i]));
    const i32 level = scale ? rounded_level(sample.in<float>()[i], *scale, rounding, by_magnitude)
                            : sample.in<i32>()[i];
    sample.out<i32>()[i] = clipped(level, clip, sample) + offset;
  }
}

void execute(const Rescale& step, const Sample& sample) {
  for (i64 i = 0; i < step.pool.output_pixels() * step.pool.channels; ++i) {
    const i64 sum = step.wide ? max_level(step.pool, i, sample.in<i64>())
                              : max_level(step.pool, i, sample.in<i32>());
    const i64 channel = i % step.pool.channels;
    if (const auto* to = std::get_if<RealScale>(&step.scale)) {
      const float value = real_of_wide_sum(sum, to->scale[channel], to->bias[channel]);
      sample.out<float>()[i] = step.relu ? relu_real(value) : value;
    } else {
      const auto& [multiplier, shift, bias] = std::get<LevelScale>(step.scale);
      i32 level = level_of_sum(sum, multiplier[channel], bias[channel], shift[channel]);
      if (step.relu) level = relu_level(level);
      sample.out<i32>()[i] = clipped(level, step.clip.value_or(no_clip), sample);
    }
  }
}

}  // namespace bitspike::detail::cpu::scalar
