#pragma once

#include <optional>

#include "bitspike/core/steps/step.hpp"
#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// "add", "subtract", "multiply", "divide", "power" or "prelu" (the first operand, times the second
/// where it is negative), on two operands that broadcast as in NumPy. A finite `constant` takes the
/// place of the second operand, or with `constant_first` of the first.
class ElementwiseLayer final : public detail::JoinLayer {
 public:
  explicit ElementwiseLayer(std::string operation,
                            const std::optional<Tensor<float>>& constant = {},
                            bool constant_first = false);

  static constexpr const char* kind_name = "elementwise";
  static ElementwiseLayer from(const detail::Fields& fields) {
    return ElementwiseLayer(fields.word("operation"), fields.find<Tensor<float>>("constant"),
                            fields.integer("constant_first") != 0);
  }

  Shape joined_shape(const std::vector<Shape>& operands) const override;
  std::vector<double> signs() const override;
  std::optional<detail::Grid> grid(const std::optional<detail::Grid>& input,
                                   const Shape& shape) const override;
  detail::Fields fields() const override;
  detail::Value join(detail::Lowering& lowering,
                     const std::vector<detail::Value>& operands) const override;

 private:
  std::string operation_;
  detail::Operator operator_;
  std::optional<Tensor<float>> constant_;
  bool constant_first_;
};

/// The mean over some axes of a sample, which stay, with size 1.
class MeanLayer final : public detail::FloatLayer {
 public:
  explicit MeanLayer(Shape axes);

  static constexpr const char* kind_name = "mean";
  static MeanLayer from(const detail::Fields& fields) {
    return MeanLayer(fields.get<Shape>("axes"));
  }

  Shape output_shape(const Shape& input) const override;
  detail::Effect effect() const override { return detail::Effect::adds; }
  std::optional<detail::Pooling> pooling(const Shape& input) const override;
  detail::Fields fields() const override { return {{{"axes", axes_}}}; }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Shape axes_;
};

}  // namespace bitspike
