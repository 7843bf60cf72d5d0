#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Few channels repeat their weights to fill the lanes, up to so many floats.
constexpr i64 most_repeated = 1 << 16;

/// A task is some steps of some channels. It copies their inputs, after the ones before them, into
/// a frame in which every tap is at the same offset from every output.
class CausalKernel final : public Kernel {
 public:
  CausalKernel(const Isa& isa, const CausalConv& step)
      : isa_(isa),
        channels_(step.channels),
        kept_(step.taps - 1),
        repeats_(std::max<i64>(std::min(run_length, most_repeated / step.taps) / channels_, 1)),
        weights_(step.taps * repeats_ * channels_) {
    for (i64 repeat = 0; repeat < repeats_; ++repeat) {
      isa.transpose(reinterpret_cast<const u32*>(step.weights.data()), step.taps,
                    reinterpret_cast<u32*>(weights_.data()) + repeat * channels_,
                    repeats_ * channels_, channels_, step.taps, 1);
    }
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(4 * batch.samples * channels_);
    const Buffer state = allocate_host(4 * batch.sequences() * channels_ * kept_);
    const i64 slices = ceil_div(channels_, run_length);
    const i64 most_steps = std::min(16 * repeats_, batch.steps);
    const i64 spans = ceil_div(batch.steps, most_steps);
    const i64 widest = std::min(channels_, run_length);
    const auto convolve_all = [&](Range tasks) {
      const Buffer frame = allocate_host(4 * (kept_ + most_steps) * widest);
      for (i64 task = tasks.first; task < tasks.end(); ++task) {
        const i64 channel = task % slices * run_length;
        const i64 step = task / slices % spans * most_steps;
        convolve(batch, task / slices / spans, {step, std::min(most_steps, batch.steps - step)},
                 {channel, std::min(run_length, channels_ - channel)}, elements<float>(frame),
                 result, state);
      }
    };
    parallel_ranges(batch.sequences() * spans * slices, seconds(most_steps * widest), convolve_all);
    if (kept_ > 0) *batch.state = state;
    return result;
  }

  Cost cost() const override {
    return {.sample_seconds = seconds(channels_), .weight_bytes = 4 * std::ssize(weights_)};
  }

 private:
  /// Few channels make a run of this length from several steps, with their weights repeated.
  static constexpr i64 run_length = 256;

  double seconds(i64 outputs) const {
    return element_seconds * static_cast<double>(outputs * (8 + kept_));
  }

  void convolve(const Batch& batch, i64 sequence, Range steps, Range channels, float* frame,
                const Buffer& result, const Buffer& state) const {
    const i64 width = channels.count;
    const i64 in_state = (sequence * channels_ + channels.first) * kept_;
    const i64 in_rows = sequence * batch.steps * channels_ + channels.first;
    for (i64 step = steps.first - kept_; step < steps.end(); ++step) {
      float* line = frame + (step - steps.first + kept_) * width;
      if (step >= 0) {
        std::copy_n(operand<float>(batch) + in_rows + step * channels_, width, line);
      } else {
        const float* from = elements<float>(*batch.state) + in_state + kept_ + step;
        for (i64 i = 0; i < width; ++i) line[i] = from[i * kept_];
      }
    }
    for (i64 step = 0; step < steps.count; step += repeats_) {
      isa_.arithmetic.causal_conv(
          {frame + step * width, &weights_[channels.first], kept_ + 1, width, repeats_ * channels_},
          elements<float>(result) + in_rows + (steps.first + step) * channels_,
          std::min(repeats_, steps.count - step) * width);
    }
    for (i64 tap = 0; steps.end() == batch.steps && tap < kept_; ++tap) {
      const float* line = frame + (steps.count + tap) * width;
      float* to = elements<float>(state) + in_state + tap;
      for (i64 i = 0; i < width; ++i) to[i * kept_] = canonical(line[i]);
    }
  }

  const Isa& isa_;
  i64 channels_, kept_, repeats_;
  std::vector<float> weights_;  ///< (taps, repeats, channels)
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const CausalConv& step) {
  return std::make_unique<CausalKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
