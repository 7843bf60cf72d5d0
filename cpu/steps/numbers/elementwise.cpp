// The driver of the element-wise step. The samples are one more axis, before all others.

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

class Combiner {
 public:
  Combiner(const Isa& isa, const Elementwise& step) : isa_(isa), step_(step) {
    step_.shape = with_leading_axis(max_elements, step.shape);
    for (auto& [strides, count, constant] : step_.operands) {
      strides = with_leading_axis(constant ? 0 : count, strides);
    }
    // Where nothing is broadcast, the whole batch is one row.
    const auto whole = [&](const auto& side) { return side.strides == Shape{step.shape[0], 1}; };
    if (std::ranges::all_of(step_.operands, whole)) step_.shape = {1, i64{1} << 62};
  }

  /// A piece is part of one row, or whole rows along the last axis but one.
  void operator()(const Batch& batch, Range range, const Buffer& result) const {
    const i64 columns = step_.shape.back();
    const i64 plane = step_.shape.end()[-2];
    for (i64 at = range.first; at < range.end();) {
      const i64 count = std::min(columns - at % columns, range.end() - at);
      const i64 rows = count < columns
                           ? 1
                           : std::min(plane - at / columns % plane, (range.end() - at) / columns);
      isa_.arithmetic.combine(step_.op, term(batch, 0, at), term(batch, 1, at), rows, count,
                              elements<float>(result) + at);
      at += rows * count;
    }
  }

 private:
  Term term(const Batch& batch, int side, i64 at) const {
    const auto& [strides, count, constant] = step_.operands[side];
    const float* values =
        constant ? constant->data() : operand<float>(batch, step_.operands[0].constant ? 0 : side);
    for (std::size_t axis = strides.size(); at > 0; at /= step_.shape[axis]) {
      --axis;
      values += at % step_.shape[axis] * strides[axis];
    }
    return {values, strides.end()[-2], strides.back() != 0};
  }

  const Isa& isa_;
  Elementwise step_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Elementwise& step) {
  return std::make_unique<UnitKernel>(step, element_count(step.shape), element_seconds,
                                      Combiner(isa, step));
}

}  // namespace bitspike::detail::cpu
