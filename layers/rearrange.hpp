// Layers that move values and change none. Axes are those of one sample.
#pragma once

#include "bitspike/layers/layer.hpp"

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

/// The same values in row-major order, under another shape.
class ReshapeLayer final : public detail::KeepsSpikes<detail::Effect::moves, detail::FloatLayer> {
 public:
  explicit ReshapeLayer(Shape shape);

  static constexpr const char* kind_name = "reshape";
  static ReshapeLayer from(const detail::Fields& fields) {
    return ReshapeLayer(fields.get<Shape>("shape"));
  }

  Shape output_shape(const Shape& input) const override;
  Shape stated_shape() const override { return shape_; }
  detail::Fields fields() const override { return {{{"shape", shape_}}}; }
  detail::AxisOrder layout(const Shape& input) const override;
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Shape shape_;
};

/// Axis i of the output is axis `axes[i]` of the input.
class TransposeLayer final : public detail::KeepsSpikes<detail::Effect::moves, detail::FloatLayer> {
 public:
  explicit TransposeLayer(Shape axes) : axes_(std::move(axes)) {}

  static constexpr const char* kind_name = "transpose";
  static TransposeLayer from(const detail::Fields& fields) {
    return TransposeLayer(fields.get<Shape>("axes"));
  }

  Shape output_shape(const Shape& input) const override;
  detail::Fields fields() const override { return {{{"axes", axes_}}}; }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Shape axes_;
};

/// Lengthens each axis by `before` and `after` entries. A negative number cuts entries off first.
/// `mode` is "constant" (`value`), "edge", "reflect" or "wrap", as in NumPy.
class PadLayer final : public detail::FloatLayer {
 public:
  PadLayer(Shape before, Shape after, std::string mode = "constant", double value = 0);

  static constexpr const char* kind_name = "pad";
  static PadLayer from(const detail::Fields& fields) {
    return {fields.get<Shape>("before"), fields.get<Shape>("after"), fields.word("mode"),
            fields.get<double>("value")};
  }

  Shape output_shape(const Shape& input) const override;
  std::optional<detail::Grid> grid(const std::optional<detail::Grid>& input,
                                   const Shape& shape) const override;
  detail::Fields fields() const override {
    return {{{"before", before_}, {"after", after_}, {"mode", mode_}, {"value", value_}}};
  }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Shape before_, after_;
  std::string mode_;
  double value_;
};

/// The entries of one axis that `indices` lists, in that order and as often as it does.
class GatherLayer final : public detail::KeepsSpikes<detail::Effect::moves, detail::FloatLayer> {
 public:
  explicit GatherLayer(const Tensor<std::int32_t>& indices, std::int64_t axis = 0);

  static constexpr const char* kind_name = "gather";
  static GatherLayer from(const detail::Fields& fields) {
    return GatherLayer(fields.get<Tensor<std::int32_t>>("indices"), fields.integer("axis"));
  }

  Shape output_shape(const Shape& input) const override;
  detail::Fields fields() const override { return {{{"indices", indices_}, {"axis", axis_}}}; }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Tensor<std::int32_t> indices_;
  std::int64_t axis_;
};

/// Its operands one after another along an axis.
class ConcatLayer final : public detail::JoinLayer {
 public:
  explicit ConcatLayer(std::int64_t axis = 0) : axis_(axis) {}

  static constexpr const char* kind_name = "concat";
  static ConcatLayer from(const detail::Fields& fields) {
    return ConcatLayer(fields.integer("axis"));
  }

  Shape joined_shape(const std::vector<Shape>& operands) const override;
  bool concatenates() const override { return true; }
  detail::Fields fields() const override { return {{{"axis", axis_}}}; }
  detail::Value join(detail::Lowering& lowering,
                     const std::vector<detail::Value>& operands) const override;

 private:
  std::int64_t axis_;
};

}  // namespace bitspike
