#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& isa, const Activation& step) {
  const auto task = [&isa, step](const Batch& batch, Range range, const Buffer& result) {
    isa.activation(step, operand<float>(batch) + range.first, elements<float>(result) + range.first,
                   range.count);
  };
  return std::make_unique<UnitKernel>(step, step.elements,
                                      (step.is_relu() ? 1 : 3) * element_seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const Softmax& step) {
  const auto task = [&isa, step](const Batch& batch, Range range, const Buffer& result) {
    if (step.inner == 1) {
      const i64 first = range.first * step.length;
      return isa.softmax[step.log ? 1 : 0](step, operand<float>(batch) + first,
                                           elements<float>(result) + first, range.count);
    }
    by_periods(range, step.inner, [&](i64 outer, Range rows) {
      for (i64 row = rows.first; row < rows.end(); row += max_softmax_rows) {
        const i64 first = outer * step.length * step.inner + row;
        isa.softmax[step.log ? 1 : 0](step, operand<float>(batch) + first,
                                      elements<float>(result) + first,
                                      std::min(max_softmax_rows, rows.end() - row));
      }
    });
  };
  const double seconds = 10 * element_seconds * static_cast<double>(step.length);
  return std::make_unique<UnitKernel>(step, step.outer * step.inner, seconds, task);
}

}  // namespace bitspike::detail::cpu
