#pragma once

#include "bitspike/layers/weighted.hpp"

namespace bitspike {

/// A cross-correlation of (channels, height, width) with weights of shape (filters,
/// channels / groups, kh, kw). Padded taps contribute nothing.
class ConvLayer final : public WeightedLayer {
 public:
  explicit ConvLayer(const Tensor<float>& weights, const std::optional<Tensor<float>>& bias = {},
                     const ConvOptions& options = {});

  const ConvOptions& options() const { return options_; }

  static constexpr const char* kind_name = "conv";
  static ConvLayer from(const detail::Fields& fields) {
    return ConvLayer(fields.get<Tensor<float>>("weights"), fields.find<Tensor<float>>("bias"),
                     detail::conv_options_from(fields));
  }

  Shape output_shape(const Shape& input) const override;
  detail::Fields fields() const override;
  detail::Convolution convolution(const Shape& input) const override;

 private:
  ConvOptions options_;
};

}  // namespace bitspike
