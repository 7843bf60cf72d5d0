#include "bitspike/layers/activations.hpp"

#include <cmath>

#include "bitspike/layers/lowering/axes.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

Value detail::activated(Lowering& lowering, const Value& input, bool non_negative,
                        ActivationKind kind, double first, double second) {
  const Activation step{element_count(input.shape), kind, static_cast<float>(first),
                        static_cast<float>(second)};
  return {lowering.emit(step, {input.id}), input.shape, {}, non_negative};
}

Value ReluLayer::lower(Lowering& lowering, const Value& input) const {
  const Activation step{element_count(input.shape),
                        input.unit ? activation_relu_of_level : activation_relu};
  return {lowering.emit(step, {input.id}), input.shape, input.unit, true};
}

LeakyReluLayer::LeakyReluLayer(double slope) : slope_(slope) {
  if (!std::isfinite(static_cast<float>(slope)))
    fail("slope must be a finite float32, not ", slope);
}

ClipLayer::ClipLayer(double low, double high) : low_(low), high_(high) {
  if (!(low <= high)) fail("low must be at most high, but they are ", low, " and ", high);
}

Shape SoftmaxLayer::output_shape(const Shape& input) const {
  axis_of(input, axis_);
  return input;
}

Value SoftmaxLayer::lower(Lowering& lowering, const Value& input) const {
  const auto [outer, length, inner] = around(input.shape, axis_);
  return {lowering.emit(Softmax{outer, length, inner, log_}, {input.id}), input.shape, {}, !log_};
}

}  // namespace bitspike
