#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/numbers/arguments.h"

namespace bitspike::detail::gpu {
namespace {

/// Merges it into the slowest axis so far, if both operands run straight on.
void add_slower(Axes& axes, i64 extent, i64 stride_a, i64 stride_b) {
  auto& last = axes.axis[std::max(axes.count, 1U) - 1];
  if (axes.count > 0 && (extent == 1 || (stride_a == i64{last.stride_a} * last.extent &&
                                         stride_b == i64{last.stride_b} * last.extent))) {
    last.extent *= as_uint(extent);
  } else {
    axes.axis[axes.count++] = {as_uint(extent), as_uint(stride_a), as_uint(stride_b)};
  }
}

struct Side {
  Side(Context& context, const Elementwise::Operand& operand)
      : constant(operand.constant ? DeviceQueue(context).upload(*operand.constant) : Buffer{}),
        sample_stride(operand.constant ? 0 : operand.elements) {}

  Buffer constant;
  i64 sample_stride;
};

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Elementwise& step) {
  static const Recipe recipe{embedded_source({"elementwise.cl"}), "-DUNIT=float"};
  const Function& function = target.context.function(recipe, "broadcast");
  Axes of_sample{};
  for (std::size_t axis = step.shape.size(); axis-- > 0;) {
    add_slower(of_sample, step.shape[axis], step.operands[0].strides[axis],
               step.operands[1].strides[axis]);
  }
  const Side a(target.context, step.operands[0]);
  const Side b(target.context, step.operands[1]);
  const i64 elements = element_count(step.shape);
  return kernel_of(
      streaming_cost(target, 4 * (elements + a.sample_stride + b.sample_stride)),
      [=, &function, op = static_cast<i32>(step.op)](DeviceQueue& queue, const Batch& batch) {
        Axes axes = of_sample;
        add_slower(axes, batch.samples, a.sample_stride, b.sample_stride);
        const i64 count = batch.samples * elements;
        Buffer out = queue.allocate(4 * count);
        queue.launch(function, ceil_div(count, 4),
                     {a.constant.handle ? a.constant : batch.operands.front(),
                      b.constant.handle ? b.constant : batch.operands.back(), out, as_uint(count),
                      op, axes});
        return out;
      });
}

}  // namespace bitspike::detail::gpu
