#include "bitspike/layers/elementwise.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/core/finite.hpp"
#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/layers/lowering/axes.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

namespace {

Shape with_rank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Tensor<float> in_held_order(const Tensor<float>& values) {
  const Shape& shape = values.shape();
  if (shape.size() != 3) return values;
  const i64 pixels = shape[1] * shape[2];
  std::vector<float> held(values.size());
  for (i64 i = 0; i < values.size(); ++i) held[i % pixels * shape[0] + i / pixels] = values[i];
  return {held_shape(shape), std::move(held)};
}

/// Attention is often exported with a mask of zeros, and a product is never -0.
bool is_idle_mask(const Lowering& lowering, const Value& input, const Tensor<float>& mask) {
  const Instruction* maker = lowering.maker_of(input.id);
  return maker != nullptr && std::holds_alternative<MatMul>(maker->step) &&
         std::ranges::count(mask, 0.0F) == mask.size();
}

}  // namespace

ElementwiseLayer::ElementwiseLayer(std::string operation,
                                   const std::optional<Tensor<float>>& constant,
                                   bool constant_first)
    : operation_(std::move(operation)),
      operator_(choose<Operator>("operation", operation_,
                                 {{"add", Operator::add},
                                  {"subtract", Operator::subtract},
                                  {"multiply", Operator::multiply},
                                  {"divide", Operator::divide},
                                  {"power", Operator::power},
                                  {"prelu", Operator::prelu}})),
      constant_first_(constant_first) {
  if (constant) {
    require_between("the constant's number of elements", constant->size(), 1, max_layer_elements);
    const Shape& shape = constant->shape();
    constant_ = finite_copy("the constant", constant->reshaped(shape.empty() ? Shape{1} : shape));
  } else if (constant_first) {
    fail("constant_first needs a constant");
  }
}

Shape ElementwiseLayer::joined_shape(const std::vector<Shape>& operands) const {
  if (operands.size() != (constant_ ? 1 : 2)) {
    fail(constant_ ? "with a constant it takes one edge" : "without a constant it takes two edges",
         ", not ", operands.size());
  }
  return broadcast_shape(operands[0], constant_ ? constant_->shape() : operands[1]);
}

std::vector<double> ElementwiseLayer::signs() const {
  if (constant_ || (operator_ != Operator::add && operator_ != Operator::subtract)) return {};
  return {1, operator_ == Operator::add ? 1.0 : -1.0};
}

std::optional<Grid> ElementwiseLayer::grid(const std::optional<Grid>& input,
                                           const Shape& /*shape*/) const {
  if (!input || input->units.size() != 1 || !constant_ || constant_->size() != 1) return {};
  const double unit = input->units[0], constant = (*constant_)[0];
  const auto low = static_cast<double>(input->levels.low);
  const auto high = static_cast<double>(input->levels.high);
  if (operator_ == Operator::multiply || (operator_ == Operator::divide && !constant_first_)) {
    const double scaled = operator_ == Operator::multiply ? unit * constant : unit / constant;
    return scaled < 0 ? grid_between({-scaled}, -low, -high) : grid_between({scaled}, low, high);
  }
  const double shift = constant / unit;
  if (shift != std::rint(shift)) return {};
  if (operator_ == Operator::add) return grid_between({unit}, low + shift, high + shift);
  if (operator_ != Operator::subtract) return {};
  return constant_first_ ? grid_between({unit}, shift - low, shift - high)
                         : grid_between({unit}, low - shift, high - shift);
}

Fields ElementwiseLayer::fields() const {
  Fields fields{{{"operation", operation_}, {"constant_first", i64{constant_first_}}}};
  if (constant_) fields.values["constant"] = *constant_;
  return fields;
}

Value ElementwiseLayer::join(Lowering& lowering, const std::vector<Value>& operands) const {
  const Shape output = joined_shape(shapes_of(operands));
  if (operator_ == Operator::add && constant_ && output == operands[0].shape &&
      is_idle_mask(lowering, operands[0], *constant_))
    return operands[0];
  std::vector<int> ids;
  std::vector<Shape> held;
  for (const Value& operand : operands) {
    const bool same_rank = operand.shape.size() == output.size();
    ids.push_back(same_rank ? operand.id : lowering.in_layout(operand, AxisOrder::row_major).id);
    held.push_back(held_shape(with_rank(operand.shape, output.size())));
  }
  bool non_negative = (operator_ == Operator::add || operator_ == Operator::multiply) &&
                      std::ranges::all_of(operands, &Value::non_negative);
  std::optional<Tensor<float>> constant;
  if (constant_) {
    constant = in_held_order(constant_->reshaped(with_rank(constant_->shape(), output.size())));
    held.insert(constant_first_ ? held.begin() : held.end(), constant->shape());
    non_negative = non_negative && std::ranges::min(*constant) >= 0;
  }
  Elementwise step = make_elementwise(operator_, held[0], held[1]);
  step.operands[constant_first_ ? 0 : 1].constant = constant;
  return {lowering.emit(step, ids), output, {}, non_negative};
}

MeanLayer::MeanLayer(Shape axes) : axes_(std::move(axes)) {
  if (axes_.empty()) fail("axes must name at least one axis");
}

Shape MeanLayer::output_shape(const Shape& input) const {
  Shape output = input;
  for (const i64 axis : axes_of(input, axes_)) output[axis] = 1;
  return output;
}

std::optional<Pooling> MeanLayer::pooling(const Shape& input) const {
  if (input.size() != 3) return {};
  const Shape output = output_shape(input);
  if (output[0] != input[0]) return {};
  const Extent kernel(input[1] / output[1], input[2] / output[2]);
  return Pooling{make_window(input, kernel, {}), kernel.height * kernel.width};
}

Value MeanLayer::lower(Lowering& lowering, const Value& input) const {
  Shape axes = axes_of(input.shape, axes_);
  std::ranges::sort(axes, std::greater());
  Value sum = input;
  for (const i64 axis : axes) {
    const auto [outer, length, inner] = around(sum.shape, axis);
    sum.id = lowering.emit(Sum{outer, length, inner, Sum::Of::reals}, {sum.id});
    sum.shape[axis] = 1;
  }
  const i64 terms = element_count(input.shape) / element_count(sum.shape);
  sum.id = ElementwiseLayer("divide", Tensor<float>({1}, {static_cast<float>(terms)}))
               .lower(lowering, sum)
               .id;
  return sum;
}

}  // namespace bitspike
