#pragma once

#include "bitspike/layers/layer.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

/// All axes of a sample as one, in row-major order.
class FlattenLayer final : public detail::KeepsSpikes<detail::Effect::moves> {
 public:
  static constexpr const char* kind_name = "flatten";
  static FlattenLayer from(const detail::Fields& /*fields*/) { return {}; }

  Shape output_shape(const Shape& input) const override { return {detail::element_count(input)}; }

  detail::AxisOrder layout(const Shape& /*input*/) const override {
    return detail::AxisOrder::row_major;
  }
  detail::Value lower(detail::Lowering& /*lowering*/, const detail::Value& input) const override {
    return {input.id, output_shape(input.shape), input.unit, input.non_negative};
  }
};

}  // namespace bitspike
