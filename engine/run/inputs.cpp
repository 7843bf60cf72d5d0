#include "bitspike/engine/run/inputs.hpp"

namespace bitspike {

using namespace detail;

Inputs::Inputs(const DeviceArray& values) : values_(values) {
  require_dtype<float>("the inputs", values);
}

Inputs Inputs::repeated(const Tensor<float>& step, i64 steps) {
  if (step.shape().size() < 2 || step.shape()[1] != 1 || steps < 1) {
    fail("cannot repeat ", shape_text(step.shape()), " for ", steps,
         " steps: it must be (batch, 1, ...), for one step or more");
  }
  Inputs inputs(step);
  inputs.repeats_ = steps;
  return inputs;
}

i64 detail::repeats_of(const Inputs& inputs) { return inputs.repeats_; }

Tensor<float> detail::repeated_steps(const Inputs& inputs, i64 first, i64 count) {
  const Tensor<float> held = inputs.values().tensor<float>();
  Shape shape = without_leading_axis(held.shape());
  shape[0] = count;
  std::vector<float> steps;
  steps.reserve(element_count(shape));
  for (i64 step = first; step < first + count; ++step) {
    const Tensor<float> own = held.rows(step / repeats_of(inputs), 1);
    steps.insert(steps.end(), own.begin(), own.end());
  }
  return {shape, std::move(steps)};
}

Shape Inputs::shape() const {
  Shape shape = values_.shape();
  if (repeats_ > 1) shape[1] = repeats_;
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
  if (repeats_ > 1) return repeated_steps(*this, 0, shape()[0] * repeats_).reshaped(shape());
  return length_ ? AnyTensor(values_.tensor<u64>()) : AnyTensor(values_.tensor<float>());
}

}  // namespace bitspike
