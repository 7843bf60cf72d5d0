#include "bitspike/engine/inputs.hpp"

namespace bitspike {

using namespace detail;

Inputs::Inputs(const DeviceArray& values) : values_(values) {
  require_dtype<float>("the inputs", values);
}

Shape Inputs::shape() const {
  Shape shape = values_.shape();
  if (!length_) return shape;
  shape.pop_back();
  shape.insert(shape.begin() + (shape.empty() ? 0 : 1), *length_);
  return shape;
}

Inputs Inputs::to(const Device& device) const {
  Inputs moved = *this;
  moved.values_ = values_.to(device);
  return moved;
}

AnyTensor Inputs::tensor() const {
  return length_ ? AnyTensor(values_.tensor<u64>()) : AnyTensor(values_.tensor<float>());
}

}  // namespace bitspike
