#include "bitspike/cpu/steps/streams/counter_adder.hpp"

#include <bit>

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

class DividingKernel final : public Kernel {
 public:
  DividingKernel(const GateConv& step, std::unique_ptr<Kernel> counts)
      : counts_(std::move(counts)),
        length_(step.length),
        scale_(step.counter_adder->scale),
        offsets_(adder_offsets(step)),
        biases_(step.shape.filters) {
    const Tensor<u64>& bias = step.counter_adder->bias;
    for (i64 i = 0; i < bias.size(); ++i) biases_[i / words_for(length_)] += std::popcount(bias[i]);
  }

  Buffer run(Queue& queue, const Batch& batch) const override {
    Buffer result = counts_->run(queue, batch);
    const i64 pixels = std::ssize(offsets_), filters = std::ssize(biases_);
    parallel_ranges(batch.samples * pixels, pixel_seconds(), [&](Range range) {
      for (i64 pixel = range.first; pixel < range.end(); ++pixel) {
        i32* counts = elements<i32>(result) + pixel * filters;
        const i64 offset = offsets_[pixel % pixels] * length_;
        for (i64 i = 0; i < filters; ++i) {
          counts[i] = (2 * (counts[i] + biases_[i]) - offset) / (2 * scale_);
        }
      }
    });
    return result;
  }

  Cost cost() const override {
    Cost cost = counts_->cost();
    cost.sample_seconds += pixel_seconds() * static_cast<double>(offsets_.size());
    return cost;
  }

 private:
  double pixel_seconds() const { return 3e-9 * static_cast<double>(biases_.size()); }

  std::unique_ptr<Kernel> counts_;
  i64 length_, scale_;
  std::vector<i32> offsets_;
  std::vector<i64> biases_;  ///< the ones of each filter's
};

}  // namespace

std::vector<i32> adder_offsets(const GateConv& step) {
  const Convolution& shape = step.shape;
  std::vector<i32> offsets(shape.output_pixels());
  if (!step.counter_adder || !step.counter_adder->bipolar) return offsets;
  const auto inside = [](const Axis& axis, int output) {
    int taps = 0;
    for (int tap = 0; tap < axis.kernel; ++tap) taps += axis.contains(axis.input(output, tap));
    return taps;
  };
  for (int pixel = 0; pixel < std::ssize(offsets); ++pixel) {
    offsets[pixel] = inside(shape.rows, pixel / shape.columns.outputs) *
                         inside(shape.columns, pixel % shape.columns.outputs) *
                         shape.group_channels() +
                     (step.counter_adder->bias.size() > 0) - step.counter_adder->scale;
  }
  return offsets;
}

bool only_divides(const GateConv& step) {
  const auto& adder = step.counter_adder;
  return adder && !step.per_cycle && adder->bound >= 2 * adder->scale &&
         step.shape.fan_in() + (adder->bias.size() > 0 ? 1 : 0) <= adder->scale;
}

std::unique_ptr<Kernel> divide_counts(const GateConv& step, std::unique_ptr<Kernel> counts) {
  return std::make_unique<DividingKernel>(step, std::move(counts));
}

}  // namespace bitspike::detail::cpu
