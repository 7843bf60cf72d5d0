#include "bitspike/layers/activations.hpp"

#include <cmath>

#include "bitspike/core/rules/activations.h"
#include "bitspike/layers/lowering/axes.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

namespace {

Value activated(Lowering& lowering, const Value& input, bool non_negative, ActivationKind kind,
                double first = 0, double second = 0) {
  const Activation step{element_count(input.shape), kind, static_cast<float>(first),
                        static_cast<float>(second)};
  return {lowering.emit(step, {input.id}), input.shape, {}, non_negative};
}

}  // namespace

Value ReluLayer::lower(Lowering& lowering, const Value& input) const {
  const Activation step{element_count(input.shape),
                        input.unit ? activation_relu_of_level : activation_relu};
  return {lowering.emit(step, {input.id}), input.shape, input.unit, true};
}

LeakyReluLayer::LeakyReluLayer(double slope) : slope_(slope) {
  if (!std::isfinite(static_cast<float>(slope)))
    fail("slope must be a finite float32, not ", slope);
}

Value LeakyReluLayer::lower(Lowering& lowering, const Value& input) const {
  return activated(lowering, input, input.non_negative, activation_leaky_relu, slope_);
}

ClipLayer::ClipLayer(double low, double high) : low_(low), high_(high) {
  if (!(low <= high)) fail("low must be at most high, but they are ", low, " and ", high);
}

Value ClipLayer::lower(Lowering& lowering, const Value& input) const {
  const bool non_negative = low_ >= 0 || (input.non_negative && high_ >= 0);
  return activated(lowering, input, non_negative, activation_clip, low_, high_);
}

Value SigmoidLayer::lower(Lowering& lowering, const Value& input) const {
  return activated(lowering, input, true, activation_sigmoid);
}

Value TanhLayer::lower(Lowering& lowering, const Value& input) const {
  return activated(lowering, input, input.non_negative, activation_tanh);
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
