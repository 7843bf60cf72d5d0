#include "bitspike/layers/neurons/per_neuron.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/layers/lowering/axes.hpp"

namespace bitspike::detail {
namespace {

/// The values at every position of `shape`, whose axes run from the slowest to the fastest in
/// `order`.
std::vector<double> spread(const Tensor<double>& values, const Shape& shape, const Shape& order) {
  Shape strides(shape.size());
  i64 stride = 1;
  for (std::size_t back = 1; back <= values.shape().size(); ++back) {
    const i64 extent = values.shape()[values.shape().size() - back];
    strides[shape.size() - back] = extent > 1 ? stride : 0;
    stride *= extent;
  }
  std::vector<double> all(element_count(shape));
  for (i64 i = 0; i < std::ssize(all); ++i) {
    i64 at = 0;
    for (i64 axis = std::ssize(order), rest = i; axis-- > 0; rest /= shape[order[axis]]) {
      at += rest % shape[order[axis]] * strides[order[axis]];
    }
    all[i] = values[at];
  }
  return all;
}

}  // namespace

PerNeuron mapped(const PerNeuron& of, const std::function<double(double)>& change) {
  std::vector<double> values(of.values().size());
  std::ranges::transform(of.values(), values.begin(), change);
  return Tensor(of.values().shape(), std::move(values));
}

PerNeuron combined(const PerNeuron& a, const PerNeuron& b,
                   const std::function<double(double, double)>& combine) {
  const Shape shape = broadcast_shape(a.values().shape(), b.values().shape());
  require_between("the number of values", element_count(shape), 1, max_layer_elements);
  Shape order(shape.size());
  for (i64 axis = 0; axis < std::ssize(order); ++axis) order[axis] = axis;
  std::vector<double> values = spread(a.values(), shape, order);
  std::ranges::transform(values, spread(b.values(), shape, order), values.begin(), combine);
  return Tensor(shape, std::move(values));
}

double largest_magnitude(const PerNeuron& of) {
  double largest = 0;
  for (const double value : of.values()) largest = std::max(largest, std::abs(value));
  return largest;
}

void require_each(const char* name, const PerNeuron& of, const std::string& rule,
                  const std::function<bool(double)>& holds) {
  const Tensor<double>& values = of.values();
  if (values.size() == 0) fail(name, " has no values: its shape is ", shape_text(values.shape()));
  const double* wrong = std::ranges::find_if_not(values, holds);
  if (wrong == values.end()) return;
  const Shape at = position_of(wrong - values.begin(), values.shape());
  fail(name, " must be ", rule, ", not ", *wrong, at.empty() ? "" : " at " + shape_text(at));
}

void require_steps(const char* name, const PerNeuron& steps, i64 most) {
  require_each(name, steps, text("a whole number of steps from 0 to ", most), [&](double count) {
    return count >= 0 && count <= static_cast<double>(most) && count == std::rint(count);
  });
}

void require_fit(const std::string& name, const PerNeuron& of, const Shape& layer) {
  const Shape& shape = of.values().shape();
  const auto fits = [](i64 own, i64 extent) { return own == 1 || own == extent; };
  if (shape.size() > layer.size() ||
      !std::equal(shape.rbegin(), shape.rend(), layer.rbegin(), fits)) {
    fail(name, " has shape ", shape_text(shape), ", which does not broadcast to its input's ",
         shape_text(layer));
  }
}

Tensor<double> each_value(const PerNeuron& of, const Shape& layer) {
  return combined(of, Tensor(layer, std::vector<double>(element_count(layer))), std::plus())
      .values();
}

std::vector<double> held_values(const PerNeuron& of, const Shape& layer) {
  return spread(of.values(), layer, held_axes(layer));
}

std::optional<PerNeuron> find_per_neuron(const Fields& fields, const std::string& name) {
  const auto found = fields.values.find(name);
  if (found == fields.values.end()) return {};
  const auto read = [&]<class T>(const T& value) -> PerNeuron {
    if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<double>(value);
    } else if constexpr (std::is_constructible_v<PerNeuron, T>) {
      return value;
    } else {
      fail("the field '", name, "' has a wrong type");
    }
  };
  return std::visit(read, found->second);
}

}  // namespace bitspike::detail
