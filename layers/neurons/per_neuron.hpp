#pragma once

#include <functional>

#include "bitspike/core/fields.hpp"
#include "bitspike/core/rules/prelude.h"

namespace bitspike {

/// One number for a whole layer, or an array that broadcasts to its shape as in NumPy.
class PerNeuron {
 public:
  PerNeuron(double for_all) : values_({}, {for_all}) {}
  template <class T>
  PerNeuron(const Tensor<T>& values) : values_(values.shape(), {values.begin(), values.end()}) {}

  const Tensor<double>& values() const { return values_; }

 private:
  Tensor<double> values_;
};

namespace detail {

PerNeuron mapped(const PerNeuron& of, const std::function<double(double)>& change);
PerNeuron combined(const PerNeuron& a, const PerNeuron& b,
                   const std::function<double(double, double)>& combine);
double largest_magnitude(const PerNeuron& of);

/// Refuses a value for which `holds` is false: "`name` must be `rule`, not ...".
void require_each(const char* name, const PerNeuron& of, const std::string& rule,
                  const std::function<bool(double)>& holds);
void require_steps(const char* name, const PerNeuron& steps, std::int64_t most);
/// Refuses an array that does not broadcast to the layer's shape.
void require_fit(const std::string& name, const PerNeuron& of, const Shape& layer);

/// A value for each neuron, in the shape of the layer.
Tensor<double> each_value(const PerNeuron& of, const Shape& layer);
/// A value for each neuron, in the order in which the layer is held.
std::vector<double> held_values(const PerNeuron& of, const Shape& layer);

/// A number, or an array of `T`.
template <class T>
Field to_field(const PerNeuron& of) {
  const Tensor<double>& values = of.values();
  if (!values.shape().empty()) return Tensor<T>(values.shape(), {values.begin(), values.end()});
  return static_cast<std::conditional_t<std::is_integral_v<T>, std::int64_t, double>>(values[0]);
}
std::optional<PerNeuron> find_per_neuron(const Fields& fields, const std::string& name);

}  // namespace detail
}  // namespace bitspike
