#include "bitspike/layers/conv.hpp"

namespace bitspike {

using namespace detail;

ConvLayer::ConvLayer(const Tensor<float>& weights, const std::optional<Tensor<float>>& bias,
                     const ConvOptions& options)
    : WeightedLayer(weights, bias, 4, "(filters, channels / groups, kh, kw)"), options_(options) {
  validate(options);
}

Shape ConvLayer::output_shape(const Shape& input) const {
  const Convolution shape = convolution(input);
  return {shape.filters, shape.rows.outputs, shape.columns.outputs};
}

Fields ConvLayer::fields() const {
  Fields fields = WeightedLayer::fields();
  fields.values.merge(to_fields(options_).values);
  return fields;
}

Convolution ConvLayer::convolution(const Shape& input) const {
  return make_convolution(input, weights().shape(), options_);
}

}  // namespace bitspike
