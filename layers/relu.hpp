#pragma once

#include "bitspike/layers/layer.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

/// max(input, 0).
class ReluLayer final : public detail::KeepsSpikes<detail::Effect::rectifies> {
 public:
  static constexpr const char* kind_name = "relu";
  static ReluLayer from(const detail::Fields& /*fields*/) { return {}; }

  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override {
    const detail::Activation step{
        detail::element_count(input.shape),
        input.unit ? detail::activation_relu_of_level : detail::activation_relu};
    return {lowering.emit(step, {input.id}), input.shape, input.unit, true};
  }
};

}  // namespace bitspike
