#include "bitspike/layers/lowering.hpp"

namespace bitspike::detail {
namespace {

std::vector<std::string> axis_names(const Shape& shape) {
  if (shape.size() == 1) return {"sample", "feature"};
  if (shape.size() == 3) return {"sample", "channel", "row", "column"};
  std::vector<std::string> names{"sample"};
  for (std::size_t axis = 1; axis <= shape.size(); ++axis) names.push_back(text("axis", axis));
  return names;
}

}  // namespace

std::vector<Shape> shapes_of(const std::vector<Value>& values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (const Value& value : values) shapes.push_back(value.shape);
  return shapes;
}

int Lowering::emit(Step step, std::vector<int> operands) {
  program_.instructions.push_back({std::move(step), std::move(operands)});
  return static_cast<int>(program_.instructions.size());
}

int Lowering::transposed(int id, i64 rows, i64 columns) {
  return rows == 1 || columns == 1 ? id : emit(Transpose{rows, columns, 4}, {id});
}

int Lowering::to_held_order(int id, const Shape& shape) {
  return shape.size() == 3 ? transposed(id, shape[0], shape[1] * shape[2]) : id;
}

int Lowering::to_axis_order(const Value& value) {
  const Shape& shape = value.shape;
  return shape.size() == 3 ? transposed(value.id, shape[1] * shape[2], shape[0]) : value.id;
}

Clip Lowering::clip(i32 top, i64 inputs) {
  program_.clip_sites.push_back({placement_.name, inputs});
  return {top, 2 * (static_cast<int>(program_.clip_sites.size()) - 1)};
}

Probe Lowering::probe(const std::string& signal, const Value& value) {
  Probe probe{placement_.name, signal,      to_axis_order(value),
              Element::real,   value.shape, axis_names(value.shape)};
  if (value.unit) {
    probe.element = Element::level;
    probe.scale = {*value.unit};
  }
  return probe;
}

}  // namespace bitspike::detail
