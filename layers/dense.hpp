#pragma once

#include "bitspike/layers/weighted.hpp"

namespace bitspike {

/// weights * input + bias, with weights of shape (neurons, inputs).
class DenseLayer final : public WeightedLayer {
 public:
  explicit DenseLayer(const Tensor<float>& weights, const std::optional<Tensor<float>>& bias = {},
                      const std::optional<Tensor<float>>& unit = {})
      : WeightedLayer(weights, bias, 2, "(neurons, inputs)", unit) {}

  static constexpr const char* kind_name = "dense";
  static DenseLayer from(const detail::Fields& fields) {
    return DenseLayer(fields.get<Tensor<float>>("weights"), fields.find<Tensor<float>>("bias"),
                      fields.find<Tensor<float>>("unit"));
  }

  Shape output_shape(const Shape& input) const override { return {convolution(input).filters}; }
  Shape stated_shape() const override { return {weights().shape()[0]}; }
  detail::Convolution convolution(const Shape& input) const override {
    const Shape& shape = weights().shape();
    if (input != Shape{shape[1]}) {
      detail::fail("weights of shape ", detail::shape_text(shape), " take an input of shape ",
                   detail::shape_text({shape[1]}), ", not ", detail::shape_text(input),
                   input.size() > 1 ? "; put a FlattenLayer before it" : "");
    }
    return detail::make_dense(shape[1], shape[0]);
  }

 private:
  AnyLayer holding(const Tensor<float>& weights, const Tensor<float>& bias) const override {
    return changed(*this, weights, bias);
  }
};

}  // namespace bitspike
