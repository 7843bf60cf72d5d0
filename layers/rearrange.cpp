#include "bitspike/layers/rearrange.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bitspike/layers/lowering/axes.hpp"
#include "bitspike/layers/lowering/moves.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// `offset(axis, entry)` is what that entry of the output's axis adds to the index in the operand,
/// or is negative where the output is filled.
template <class Offset>
Gather gather_by_axis(const Shape& input, const Shape& output, const Offset& offset) {
  std::vector<i32> table{0};
  for (const i64 axis : held_axes(output)) {
    std::vector<i32> longer;
    longer.reserve(table.size() * output[axis]);
    for (const i32 base : table) {
      for (i64 entry = 0; entry < output[axis]; ++entry) {
        const i64 added = offset(axis, entry);
        longer.push_back(base < 0 || added < 0 ? Gather::filled : static_cast<i32>(base + added));
      }
    }
    table = std::move(longer);
  }
  return {{0, element_count(input)}, {{element_count(output)}, std::move(table)}};
}

i64 wrapped(i64 at, i64 size) { return (at % size + size) % size; }

/// Which of `size` entries stands at a position that may lie outside them.
using Extension = i64 (*)(i64 at, i64 size);

Extension extension(const std::string& mode) {
  const auto reflected = [](i64 at, i64 size) {
    return size - 1 - std::abs(size - 1 - wrapped(at, std::max<i64>(2 * size - 2, 1)));
  };
  return choose<Extension>(
      "mode", mode,
      {{"constant", [](i64 at, i64 size) { return at >= 0 && at < size ? at : -1; }},
       {"edge", [](i64 at, i64 size) { return std::clamp<i64>(at, 0, size - 1); }},
       {"reflect", reflected},
       {"wrap", wrapped}});
}

i64 cut(i64 pad) { return std::max<i64>(-pad, 0); }

}  // namespace

ReshapeLayer::ReshapeLayer(Shape shape) : shape_(std::move(shape)) {
  if (shape_.empty() || element_count(shape_) < 1) {
    fail("shape must have sizes of at least 1, not ", shape_text(shape_));
  }
}

Shape ReshapeLayer::output_shape(const Shape& input) const {
  if (element_count(input) != element_count(shape_)) {
    fail("cannot reshape a sample of ", shape_text(input), " to ", shape_text(shape_));
  }
  return shape_;
}

AxisOrder ReshapeLayer::layout(const Shape& input) const {
  const bool keeps_channels = input.size() == 3 && shape_.size() == 3 && input[0] == shape_[0];
  return keeps_channels ? AxisOrder::channels_last : AxisOrder::row_major;
}

Value ReshapeLayer::lower(Lowering& /*lowering*/, const Value& input) const {
  return {input.id, shape_, {}, input.non_negative, {}, layout(input.shape)};
}

Shape TransposeLayer::output_shape(const Shape& input) const {
  if (axes_.size() != input.size()) {
    fail("axes must name each axis of ", shape_text(input), ", not ", shape_text(axes_));
  }
  return permuted(input, axes_of(input, axes_));
}

Value TransposeLayer::lower(Lowering& lowering, const Value& input) const {
  const Shape output = output_shape(input.shape);
  const Shape strides = permuted(held_strides(input.shape), axes_of(input.shape, axes_));
  const auto offset = [&](i64 axis, i64 entry) { return entry * strides[axis]; };
  const int id = gathered(lowering, gather_by_axis(input.shape, output, offset), input.id);
  return {id, output, {}, input.non_negative};
}

PadLayer::PadLayer(Shape before, Shape after, std::string mode, double value)
    : before_(std::move(before)), after_(std::move(after)), mode_(std::move(mode)), value_(value) {
  extension(mode_);
  if (std::isnan(value) || (value != 0 && mode_ != "constant")) {
    fail("mode '", mode_, "' cannot pad with the value ", value);
  }
  for (const Shape& pads : {before_, after_}) {
    for (const i64 pad : pads)
      require_between("a pad", pad, -max_layer_elements, max_layer_elements);
  }
}

Shape PadLayer::output_shape(const Shape& input) const {
  if (before_.size() != input.size() || after_.size() != input.size()) {
    fail("before and after need a number for each axis of ", shape_text(input), ", not ",
         shape_text(before_), " and ", shape_text(after_));
  }
  Shape output = input;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (cut(before_[axis]) + cut(after_[axis]) >= input[axis]) {
      fail("its negative pads cut off all of axis ", axis, " of ", shape_text(input));
    }
    output[axis] += before_[axis] + after_[axis];
  }
  return output;
}

std::optional<Grid> PadLayer::grid(const std::optional<Grid>& input, const Shape& /*shape*/) const {
  if (!input || value_ != 0) return {};
  const bool moves_channels = input->units.size() > 1 && (before_[0] != 0 || after_[0] != 0);
  return moves_channels ? Grid{{}, input->levels} : input;
}

Value PadLayer::lower(Lowering& lowering, const Value& input) const {
  const Shape output = output_shape(input.shape);
  const Shape strides = held_strides(input.shape);
  const Extension extended = extension(mode_);
  Gather step = gather_by_axis(input.shape, output, [&](i64 axis, i64 entry) {
    const i64 first = cut(before_[axis]);
    const i64 at =
        extended(entry - before_[axis] - first, input.shape[axis] - first - cut(after_[axis]));
    return at < 0 ? at : (first + at) * strides[axis];
  });
  step.fill = static_cast<float>(value_);
  return {lowering.emit(step, {input.id}), output, {}, input.non_negative && value_ >= 0};
}

GatherLayer::GatherLayer(const Tensor<i32>& indices, i64 axis)
    : indices_(indices.shape(), {indices.begin(), indices.end()}), axis_(axis) {
  if (indices.shape().size() != 1 || indices.size() < 1) {
    fail("indices must be a list of at least one, not of shape ", shape_text(indices.shape()));
  }
}

Shape GatherLayer::output_shape(const Shape& input) const {
  return indexed_shape(input, axis_, indices_);
}

Value GatherLayer::lower(Lowering& lowering, const Value& input) const {
  const Shape output = output_shape(input.shape);
  const Shape strides = held_strides(input.shape);
  const auto offset = [&, own = axis_of(output, axis_)](i64 axis, i64 entry) {
    return (axis == own ? indices_[entry] : entry) * strides[axis];
  };
  const int id = gathered(lowering, gather_by_axis(input.shape, output, offset), input.id);
  return {id, output, {}, input.non_negative};
}

Shape ConcatLayer::joined_shape(const std::vector<Shape>& operands) const {
  Shape output = operands[0];
  const i64 axis = axis_of(output, axis_);
  output[axis] = 0;
  for (const Shape& operand : operands) {
    Shape fitting = output;
    if (operand.size() == output.size()) output[axis] += fitting[axis] = operand[axis];
    if (operand != fitting) {
      fail("its operands may differ only along axis ", axis, ", but have shapes ",
           shape_text(operands[0]), " and ", shape_text(operand));
    }
  }
  return output;
}

Value ConcatLayer::join(Lowering& lowering, const std::vector<Value>& operands) const {
  Gather step{{0}, {}};
  std::vector<int> ids;
  for (const Value& operand : operands) {
    ids.push_back(operand.id);
    step.starts.push_back(step.starts.back() + element_count(operand.shape));
  }
  const Shape output = joined_shape(shapes_of(operands));
  const i64 rows = around(output, axis_).outer;
  std::vector<i32> table;
  for (i64 row = 0; row < rows; ++row) {
    for (i32 operand = 0; operand < std::ssize(operands); ++operand) {
      const i64 run = step.elements(operand) / rows;
      table.resize(table.size() + run);
      std::iota(table.end() - run, table.end(), static_cast<i32>(step.starts[operand] + row * run));
    }
  }
  step.table = {{element_count(output)}, std::move(table)};
  return {
      lowering.emit(step, ids), output, {}, std::ranges::all_of(operands, &Value::non_negative)};
}

}  // namespace bitspike
