#include "bitspike/cpu/steps/streams/counter_adder.hpp"

#include <bit>

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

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
  return adder && !step.per_cycle && !step.sends && adder->bound >= 2 * adder->scale &&
         step.shape.fan_in() + (adder->bias.size() > 0 ? 1 : 0) <= adder->scale;
}

std::unique_ptr<Kernel> divide_counts(const GateConv& step, std::unique_ptr<Kernel> counts) {
  const i64 length = step.length, scale = step.counter_adder->scale;
  const i64 pixels = step.shape.output_pixels(), filters = step.shape.filters;
  const std::vector<i32> offsets = adder_offsets(step);
  const Tensor<u64>& bias = step.counter_adder->bias;
  std::vector<i64> bias_ones(filters);
  for (i64 i = 0; i < bias.size(); ++i) bias_ones[i / words_for(length)] += std::popcount(bias[i]);
  const double pixel_seconds = 3e-9 * static_cast<double>(filters);
  Cost cost = counts->cost();
  cost.sample_seconds += pixel_seconds * static_cast<double>(pixels);
  return as_kernel(cost, [=, exact = std::move(counts)](Queue& queue, const Batch& batch) {
    Buffer result = exact->run(queue, batch);
    parallel_ranges(batch.samples * pixels, pixel_seconds, [&](Range range) {
      for (i64 pixel = range.first; pixel < range.end(); ++pixel) {
        i32* own = elements<i32>(result) + pixel * filters;
        const i64 offset = offsets[pixel % pixels] * length;
        for (i64 i = 0; i < filters; ++i) {
          own[i] = (2 * (own[i] + bias_ones[i]) - offset) / (2 * scale);
        }
      }
    });
    return result;
  });
}

}  // namespace bitspike::detail::cpu
