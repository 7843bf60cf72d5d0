#include "bitspike/core/steps.hpp"

namespace bitspike::detail {
namespace {

i64 bytes(const Transpose& step) { return step.rows * step.columns * step.element_bytes; }
i64 bytes(const Relu& step) { return 4 * step.elements; }
i64 bytes(const Pool& step) { return 4 * step.window.output_pixels() * step.window.channels; }
i64 bytes(const RealConv& step) { return 4 * step.shape.outputs(); }
i64 bytes(const ToLevels& step) { return 4 * step.elements; }
i64 bytes(const Encode& step) { return 8 * step.source.words() * step.streams * step.rails; }
i64 bytes(const CountConv& step) { return 8 * step.shape.outputs(); }
i64 bytes(const StochasticConv& step) { return 4 * step.shape.outputs(); }
i64 bytes(const Rescale& step) { return 4 * step.pool.output_pixels() * step.pool.channels; }
i64 bytes(const Elementwise& step) { return 4 * element_count(step.shape); }
i64 bytes(const Sum& step) { return (step.of == Sum::Of::reals ? 4 : 8) * step.outer * step.inner; }
i64 bytes(const IntConv& step) {
  return (step.int8 ? 1 : step.wide ? 8 : 4) * step.shape.outputs();
}
i64 bytes(const CausalConv& step) { return 4 * step.channels; }
i64 bytes(const GatedDelta& step) { return 4 * step.heads * step.values; }
i64 bytes(const Activation& step) { return 4 * step.elements; }
i64 bytes(const Softmax& step) { return 4 * step.outer * step.length * step.inner; }
i64 bytes(const Gather& step) { return 4 * step.table.size(); }

}  // namespace

Gather::Origin Gather::origin(i64 entry) const {
  if (table[entry] == filled) return {filled, 0};
  Origin found{0, table[entry]};
  while (found.element >= operand_elements[found.operand]) {
    found.element -= static_cast<i32>(operand_elements[found.operand++]);
  }
  return found;
}

std::optional<i64> state_bytes(const Step& step) {
  if (const auto* conv = std::get_if<CausalConv>(&step))
    return 4 * conv->channels * (conv->taps - 1);
  if (const auto* delta = std::get_if<GatedDelta>(&step)) return bytes(*delta) * delta->keys;
  return {};
}

i64 output_bytes(const Step& step) {
  return std::visit([](const auto& which) { return bytes(which); }, step);
}

}  // namespace bitspike::detail
