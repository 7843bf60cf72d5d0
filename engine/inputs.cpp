#include "bitspike/engine/inputs.hpp"

namespace bitspike {

using namespace detail;

Inputs::Inputs(const DeviceArray& values) : InputValues(values, {}) {
  require_dtype<float>("the inputs", values);
}

Inputs::Inputs(const Streams& spikes) : InputValues(packed(spikes), spikes.length()) {}

Shape InputValues::shape() const {
  Shape shape = values_.shape();
  if (!length_) return shape;
  shape.pop_back();
  shape.insert(shape.begin() + (shape.empty() ? 0 : 1), *length_);
  return shape;
}

AnyTensor InputValues::tensor() const {
  return length_ ? AnyTensor(values_.tensor<u64>()) : AnyTensor(values_.tensor<float>());
}

}  // namespace bitspike
