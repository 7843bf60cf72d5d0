#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {
namespace {

/// Every axis but the batch's has at least two elements.
constexpr int max_axes = 32;

/// `Axes` of elementwise.cl.
struct Axes {
  struct Strided {
    u32 extent, stride_a, stride_b;
  };
  u32 count = 0;
  std::array<Strided, max_axes> axis = {};

  /// Merges it into the slowest axis so far, if both operands run straight on.
  void add_slower(i64 extent, i64 stride_a, i64 stride_b) {
    Strided& last = axis.at(std::max(count, 1U) - 1);
    if (count > 0 && (extent == 1 || (stride_a == i64{last.stride_a} * last.extent &&
                                      stride_b == i64{last.stride_b} * last.extent))) {
      last.extent *= as_uint(extent);
    } else {
      axis.at(count++) = {as_uint(extent), as_uint(stride_a), as_uint(stride_b)};
    }
  }
};

struct Side {
  Side(Context& context, const Elementwise::Operand& operand)
      : constant(operand.constant ? DeviceQueue(context).upload(*operand.constant) : Buffer{}),
        sample_stride(operand.constant ? 0 : operand.elements) {}

  Buffer constant;
  i64 sample_stride;
};

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Elementwise& step) {
  static const Recipe recipe{embedded_source({"prelude.h", "floats.h", "levels.h", "integers.h",
                                              "operators.h", "fours.cl", "elementwise.cl"}),
                             text("-DUNIT=float -DMAX_AXES=", max_axes)};
  const Function& function = target.context.function(recipe, "broadcast");
  Axes of_sample;
  for (std::size_t axis = step.shape.size(); axis-- > 0;) {
    of_sample.add_slower(step.shape[axis], step.operands[0].strides[axis],
                         step.operands[1].strides[axis]);
  }
  const Side a(target.context, step.operands[0]);
  const Side b(target.context, step.operands[1]);
  const i64 elements = element_count(step.shape);
  return kernel_of(
      streaming_cost(target, 4 * (elements + a.sample_stride + b.sample_stride)),
      [=, &function, op = static_cast<i32>(step.op)](DeviceQueue& queue, const Batch& batch) {
        Axes axes = of_sample;
        axes.add_slower(batch.samples, a.sample_stride, b.sample_stride);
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
