#include "bitspike/layers/sequence.hpp"

#include "bitspike/core/finite.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// (heads, dv, dk)
Shape memory_shape(const std::vector<Shape>& operands) {
  const auto flat = [](const Shape& shape) { return shape.size() == 1; };
  if (operands.size() == 5 && std::ranges::all_of(operands, flat) && operands[0] == operands[1] &&
      operands[3] == operands[4]) {
    const i64 heads = operands[3][0];
    Shape memory{heads, operands[2][0] / heads, operands[0][0] / heads};
    require_between("the size of its memory", element_count(memory), 0, max_layer_elements);
    if (operands[0][0] % heads == 0 && operands[2][0] % heads == 0) return memory;
  }
  std::vector<std::string> given(operands.size());
  std::ranges::transform(operands, given.begin(), shape_text);
  fail(
      "its edges must be queries and keys (heads * dk,), values (heads * dv,), decays and betas "
      "(heads,), in that order, not ",
      listed(given));
}

}  // namespace

CausalConvLayer::CausalConvLayer(const Tensor<float>& weights) {
  if (weights.shape().size() != 2 || weights.size() < 1 || weights.size() > max_layer_elements) {
    fail("weights must be (channels, taps) with 1 to 2^28 elements, not shape ",
         shape_text(weights.shape()));
  }
  weights_ = finite_copy("weights", weights);
}

Shape CausalConvLayer::output_shape(const Shape& input) const {
  const Shape channels{weights_.shape()[0]};
  if (input != channels) {
    fail("weights of shape ", shape_text(weights_.shape()), " take steps of shape ",
         shape_text(channels), ", not ", shape_text(input));
  }
  return input;
}

Value CausalConvLayer::lower(Lowering& lowering, const Value& input) const {
  const CausalConv step{weights_.shape()[0], weights_.shape()[1], weights_};
  return {lowering.emit_with_state(step, {input.id}, {{"window", {step.channels, step.taps - 1}}}),
          input.shape};
}

GatedDeltaLayer::GatedDeltaLayer(double output_scale)
    : scale_(finite_real("the scale", output_scale)) {}

Shape GatedDeltaLayer::joined_shape(const std::vector<Shape>& operands) const {
  const Shape memory = memory_shape(operands);
  return {memory[0] * memory[1]};
}

Value GatedDeltaLayer::join(Lowering& lowering, const std::vector<Value>& operands) const {
  const Shape memory = memory_shape(shapes_of(operands));
  std::vector<int> ids(operands.size());
  std::ranges::transform(operands, ids.begin(), &Value::id);
  const GatedDelta step{memory[0], memory[2], memory[1], scale_};
  return {lowering.emit_with_state(step, ids, {{"memory", memory}}), operands[2].shape};
}

}  // namespace bitspike
