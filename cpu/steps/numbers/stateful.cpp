// The drivers of the steps that carry state from one step of a sequence to the next.

#include "bitspike/core/rules/floats.h"
#include "bitspike/cpu/steps.hpp"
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

/// The rows of the state do not depend on each other, so a few of them stay in cache for all steps.
class DeltaKernel final : public Kernel {
 public:
  DeltaKernel(const Isa& isa, const GatedDelta& step) : isa_(isa), step_(step) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(batch.samples * output_bytes(step_));
    const Buffer state = allocate_host(batch.state->bytes);
    const i64 bands = ceil_div(step_.values, isa_.lanes);
    const auto advance_all = [&](i64 matrix, Range within) {
      const i64 most = std::max<i64>(cached_elements / (step_.keys * isa_.lanes), 1) * isa_.lanes;
      const i64 end = std::min(within.end() * isa_.lanes, step_.values);
      for (i64 row = within.first * isa_.lanes; row < end; row += most) {
        advance(batch, matrix, {row, std::min(most, end - row)}, result, state);
      }
    };
    parallel_ranges(batch.sequences() * step_.heads * bands, seconds(batch.steps * isa_.lanes),
                    [&](Range range) { by_periods(range, bands, advance_all); });
    *batch.state = state;
    return result;
  }

  Cost cost() const override { return {.sample_seconds = seconds(step_.heads * step_.values)}; }

 private:
  static constexpr i64 cached_elements = 4096;

  double seconds(i64 rows) const {
    return element_seconds * static_cast<double>(rows * (step_.keys + 32));
  }

  void advance(const Batch& batch, i64 matrix, Range rows, const Buffer& result,
               const Buffer& state) const {
    const auto& [heads, keys, values, scale] = step_;
    for (i64 step = 0; step < batch.steps; ++step) {
      const i64 head = (matrix / heads * batch.steps + step) * heads + matrix % heads;
      const float* before = elements<float>(step == 0 ? *batch.state : state);
      for (i64 row = rows.first; row < rows.end(); row += isa_.lanes) {
        const i64 in_state = (matrix * values + row) * keys;
        isa_.arithmetic.gated_delta({.query = operand<float>(batch, 0) + head * keys,
                                     .key = operand<float>(batch, 1) + head * keys,
                                     .values = operand<float>(batch, 2) + head * values + row,
                                     .decay = operand<float>(batch, 3)[head],
                                     .beta = operand<float>(batch, 4)[head],
                                     .scale = scale,
                                     .rows = std::min<i64>(isa_.lanes, rows.end() - row),
                                     .keys = keys,
                                     .state = before + in_state,
                                     .new_state = elements<float>(state) + in_state,
                                     .out = elements<float>(result) + head * values + row});
      }
    }
  }

  const Isa& isa_;
  GatedDelta step_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const CausalConv& step) {
  return std::make_unique<CausalKernel>(isa, step);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const GatedDelta& step) {
  return std::make_unique<DeltaKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
