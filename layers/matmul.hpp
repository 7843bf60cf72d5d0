#pragma once

#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// The matrix product of its two edges, (..., rows, depth) and (..., depth, columns), whose other
/// axes are the same. Under `Fixed` and `Stochastic`, each operand has a range of its own.
class MatMulLayer final : public detail::JoinLayer {
 public:
  static constexpr const char* kind_name = "matmul";
  static MatMulLayer from(const detail::Fields& /*fields*/) { return {}; }

  detail::Role role() const override { return detail::Role::product; }
  detail::AxisOrder layout(const Shape& /*input*/) const override {
    return detail::AxisOrder::row_major;
  }
  Shape joined_shape(const std::vector<Shape>& operands) const override;
  detail::Value join(detail::Lowering& lowering,
                     const std::vector<detail::Value>& operands) const override;
};

}  // namespace bitspike
