// The specification of every step: one sample at a time, in the plainest loops.

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "bitspike/core/cpu/backends.hpp"
#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/rules/levels.h"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail::cpu {
namespace {

/// One sample of a batch, and where its result goes.
struct Sample {
  const Batch& batch;
  i64 row;
  void* result;

  i64 index() const { return batch.first_sample + row; }
  template <class T>
  const T* in(int operand = 0) const {
    const Buffer& buffer = batch.operands[operand];
    return elements<T>(buffer) + row * (buffer.bytes / batch.samples / i64{sizeof(T)});
  }
  template <class T>
  T* out() const {
    return static_cast<T*>(result);
  }
};

/// Calls `visit(tap, input pixel)` for the taps of an output pixel that are inside the image.
template <class Visit>
void for_each_tap(const Window& window, i64 pixel, const Visit& visit) {
  const auto& [rows, columns, channels] = window;
  for (int tap = 0; tap < window.taps(); ++tap) {
    const int y = rows.input(static_cast<int>(pixel / columns.outputs), tap / columns.kernel);
    const int x = columns.input(static_cast<int>(pixel % columns.outputs), tap % columns.kernel);
    if (rows.contains(y) && columns.contains(x)) visit(tap, i64{y} * columns.size + x);
  }
}

/// Calls `visit(input element)` for what one channel-wise output looks at.
template <class Visit>
void for_each_pooled(const Window& window, i64 output, const Visit& visit) {
  for_each_tap(window, output / window.channels,
               [&](int, i64 pixel) { visit(pixel * window.channels + output % window.channels); });
}

/// Calls `visit(input element, weight)` for the products of one output, in the order of summation.
/// Weights are numbered in (filters, channels, kh, kw), or else in (filters, kh, kw, channels).
template <bool channels_last = false, class Visit>
void for_each_product(const Convolution& shape, i64 output, const Visit& visit) {
  const i64 filter = output % shape.filters;
  const i64 channels = shape.group_channels();
  const i64 first_channel = filter / shape.group_filters() * channels;
  for_each_tap(shape, output / shape.filters, [&](int tap, i64 pixel) {
    for (i64 channel = 0; channel < channels; ++channel) {
      const i64 weight = channels_last ? tap * channels + channel : channel * shape.taps() + tap;
      visit(pixel * shape.channels + first_channel + channel, filter * shape.fan_in() + weight);
    }
  });
}

i32 max_level(const Window& window, i64 output, const i32* levels) {
  i32 best = std::numeric_limits<i32>::min();
  for_each_pooled(window, output, [&](i64 input) { best = std::max(best, levels[input]); });
  return best;
}

i32 clipped(i32 level, const Clip& clip, const Sample& sample) {
  const i32 kept = clip_level(level, clip.top);
  add_to_tally(sample.batch, clip.tally, kept != level ? 1 : 0);
  return kept;
}

i64 count_ones(const u64* x, const u64* w, i64 length, Gate gate) {
  i64 count = 0;
  for (i64 word = 0; word < words_for(length); ++word) {
    count += std::popcount(gate == Gate::And ? x[word] & w[word] : x[word] ^ w[word]);
  }
  return gate == Gate::And ? count : length - count;
}

void execute(const Transpose& step, const Sample& sample) {
  const auto& [rows, columns, bytes] = step;
  for (i64 i = 0; i < rows * columns; ++i) {
    std::memcpy(sample.out<char>() + (i % columns * rows + i / columns) * bytes,
                sample.in<char>() + i * bytes, bytes);
  }
}

void execute(const Add& step, const Sample& sample) {
  for (i64 i = 0; i < step.elements; ++i) {
    sample.out<float>()[i] = canonical(sample.in<float>(0)[i] + sample.in<float>(1)[i]);
  }
}

void execute(const Relu& step, const Sample& sample) {
  if (step.number == Number::real) {
    std::transform(sample.in<float>(), sample.in<float>() + step.elements, sample.out<float>(),
                   [](float x) { return relu_real(x); });
  } else {
    std::transform(sample.in<i32>(), sample.in<i32>() + step.elements, sample.out<i32>(),
                   [](i32 x) { return relu_level(x); });
  }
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
      sample.out<i32>()[i] = mean_level(sum, divisor);
    } else {
      float sum = 0;
      for_each_pooled(window, i, [&](i64 at) { sum += sample.in<float>()[at]; });
      sample.out<float>()[i] = mean_real(sum, divisor);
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

void execute(const ToLevels& step, const Sample& sample) {
  for (i64 i = 0; i < step.elements; ++i) {
    if (step.scale) add_to_tally(sample.batch, step.clip.tally + 1, is_nan(sample.in<float>()[i]));
    const i32 level =
        step.scale ? level_of_real(sample.in<float>()[i], *step.scale) : sample.in<i32>()[i];
    sample.out<i32>()[i] = clipped(level, step.clip, sample) + step.offset;
  }
}

void execute(const Encode& step, const Sample& sample) {
  for (i64 i = 0; i < step.rails * step.streams; ++i) {
    const i64 stream = i % step.streams;
    const i32 level = i < step.streams ? sample.in<i32>()[stream] : -sample.in<i32>()[stream];
    encode_stream(step.source, stream, sample.index(), relu_level(level),
                  sample.out<u64>() + i * step.source.words());
  }
}

void execute(const CountConv& step, const Sample& sample) {
  const i64 words = words_for(step.length);
  const auto* inputs = sample.in<u64>();
  const auto* weights = elements<u64>(sample.batch.operands[1]);
  for (i64 i = 0; i < step.shape.outputs(); ++i) {
    i64 count = 0;
    for_each_product<true>(step.shape, i, [&](i64 x, i64 w) {
      count += count_ones(inputs + x * words, weights + w * words, step.length, step.gate);
    });
    sample.out<i64>()[i] = count;
  }
}

/// The step, with the stream of each weight's magnitude.
struct EncodedConv : StochasticConv {
  explicit EncodedConv(const StochasticConv& step)
      : StochasticConv(step), weight_streams(weights.size() * weight_source.words()) {
    parallel_for(weights.size(), [&](i64 w) {
      encode_stream(weight_source, w, 0, std::abs(weights[w]),
                    &weight_streams[w * weight_source.words()]);
    });
  }
  std::vector<u64> weight_streams;
};

void execute(const EncodedConv& step, const Sample& sample) {
  const Convolution& shape = step.shape;
  const Source& source = step.input_source;
  const i64 words = source.words();
  const auto* levels = sample.in<i32>();
  std::vector<u64> streams(shape.inputs() * words);
  for (i64 x = 0; x < shape.inputs(); ++x) {
    const i64 stream = x % shape.channels * shape.input_pixels() + x / shape.channels;
    encode_stream(source, stream, sample.index(), std::abs(levels[x]), &streams[x * words]);
  }
  for (i64 i = 0; i < shape.outputs(); ++i) {
    i64 sum = 0;
    for_each_product(shape, i, [&](i64 x, i64 w) {
      const i64 count = count_ones(&streams[x * words], &step.weight_streams[w * words],
                                   source.length, Gate::And);
      sum += (levels[x] < 0) == (step.weights[w] < 0) ? count : -count;
    });
    sample.out<i32>()[i] = static_cast<i32>(sum);
  }
}

void execute(const Rescale& step, const Sample& sample) {
  for (i64 i = 0; i < step.pool.output_pixels() * step.pool.channels; ++i) {
    const i32 sum = max_level(step.pool, i, sample.in<i32>());
    const i64 channel = i % step.pool.channels;
    if (const auto* to = std::get_if<RealScale>(&step.scale)) {
      const float value = real_of_sum(sum, to->scale[channel], to->bias[channel]);
      sample.out<float>()[i] = step.relu ? relu_real(value) : value;
    } else {
      const auto& [multiplier, shift, bias] = std::get<LevelScale>(step.scale);
      i32 level = level_of_sum(sum, multiplier[channel], bias[channel], shift[channel]);
      if (step.relu) level = relu_level(level);
      sample.out<i32>()[i] = step.clip ? clipped(level, *step.clip, sample) : level;
    }
  }
}

template <class Prepared>
Cost cost_of(const Prepared& /*step*/) {
  return {};
}

Cost cost_of(const EncodedConv& step) {
  const i64 words = step.input_source.words();
  const i64 word_products = step.shape.outputs() * step.shape.fan_in() * words;
  return {.sample_bytes = 8 * words * step.shape.inputs(),
          .sample_seconds = 2e-9 * static_cast<double>(word_products)};
}

template <class Prepared>
class ScalarKernel final : public Kernel {
 public:
  template <class Which>
  explicit ScalarKernel(const Which& step) : step_(step), sample_bytes_(output_bytes(step)) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate(batch.samples * sample_bytes_);
    parallel_for(batch.samples, [&](i64 row) {
      execute(step_, {batch, row, elements<char>(result) + row * sample_bytes_});
    });
    return result;
  }

  Cost cost() const override { return cost_of(step_); }

 private:
  Prepared step_;
  i64 sample_bytes_;
};

class ScalarBackend final : public HostBackend {
 public:
  std::string name() const override { return "cpu:scalar"; }
  std::string description() const override { return "plain loops, the specification"; }

  std::unique_ptr<Kernel> prepare(const Step& step) const override {
    return std::visit(
        []<class Which>(const Which& which) -> std::unique_ptr<Kernel> {
          constexpr bool encodes = std::is_same_v<Which, StochasticConv>;
          using Prepared = std::conditional_t<encodes, EncodedConv, Which>;
          return std::make_unique<ScalarKernel<Prepared>>(which);
        },
        step);
  }
};

}  // namespace

const Backend& scalar_backend() {
  static const ScalarBackend backend;
  return backend;
}

}  // namespace bitspike::detail::cpu
