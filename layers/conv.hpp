#pragma once

#include "bitspike/layers/weighted.hpp"

namespace bitspike {

/// A cross-correlation of (channels, height, width) with weights of shape (filters,
/// channels / groups, kh, kw). Padded taps contribute nothing.
class ConvLayer final : public WeightedLayer {
 public:
  explicit ConvLayer(const Tensor<float>& weights, const std::optional<Tensor<float>>& bias = {},
                     const ConvOptions& options = {}, const std::optional<Tensor<float>>& unit = {})
      : WeightedLayer(weights, bias, 4, "(filters, channels / groups, kh, kw)", unit),
        options_(options) {
    detail::validate(options);
  }

  const ConvOptions& options() const { return options_; }

  static constexpr const char* kind_name = "conv";
  static ConvLayer from(const detail::Fields& fields) {
    return ConvLayer(fields.get<Tensor<float>>("weights"), fields.find<Tensor<float>>("bias"),
                     detail::conv_options_from(fields), fields.find<Tensor<float>>("unit"));
  }

  Shape output_shape(const Shape& input) const override {
    const detail::Convolution shape = convolution(input);
    return {shape.filters, shape.rows.outputs, shape.columns.outputs};
  }
  detail::Fields fields() const override {
    detail::Fields fields = WeightedLayer::fields();
    fields.values.merge(detail::to_fields(options_).values);
    return fields;
  }
  detail::Convolution convolution(const Shape& input) const override {
    return detail::make_convolution(input, weights().shape(), options_);
  }

 private:
  AnyLayer holding(const Tensor<float>& weights, const Tensor<float>& bias) const override {
    return changed(*this, weights, bias);
  }

  ConvOptions options_;
};

}  // namespace bitspike
