// Convolutions of reals and of integers.

#include "bitspike/gpu/conv_numbers.hpp"

namespace bitspike::detail::gpu {
namespace {

/// (filters, group channels, taps) -> (taps, group channels, filters in fours).
template <class T>
std::vector<T> weight_matrix(const Convolution& shape, const Tensor<T>& weights) {
  const i64 width = round_up(shape.filters, 4);
  std::vector<T> matrix(shape.fan_in() * width);
  const T* weight = weights.data();
  for (i64 filter = 0; filter < shape.filters; ++filter) {
    for (i64 channel = 0; channel < shape.group_channels(); ++channel) {
      for (i64 tap = 0; tap < shape.taps(); ++tap) {
        matrix[(tap * shape.group_channels() + channel) * width + filter] = *weight++;
      }
    }
  }
  return matrix;
}

template <class Conv>
std::unique_ptr<Kernel> prepare_direct(const Target& target, const Conv& step) {
  DeviceQueue uploads(target.context);
  const ConvNumbers numbers(uploads, step);
  const Convolution shape = step.shape;
  const Buffer weights = uploads.upload(weight_matrix(shape, step.weights));
  const Function& function =
      target.context.function(numbers.recipe("conv_direct.cl"), "conv_direct");
  Cost cost = streaming_cost(target, shape.outputs() * shape.fan_in() + 2 * numbers.sample_bytes);
  cost.weight_bytes = weights.bytes;
  return kernel_of(cost, [=, &function](DeviceQueue& queue, const Batch& batch) {
    const i64 rows = batch.samples * shape.output_pixels();
    Buffer out = queue.allocate(batch.samples * numbers.sample_bytes);
    queue.launch(function, rows * ceil_div(shape.filters, 4),
                 {batch.operands[0], weights, numbers.terms, out, batch.tallies, shape,
                  as_uint(rows), numbers.argument});
    return out;
  });
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const RealConv& step) {
  return prepare_direct(target, step);
}

std::unique_ptr<Kernel> prepare(const Target& target, const IntConv& step) {
  return prepare_direct(target, step);
}

}  // namespace bitspike::detail::gpu
