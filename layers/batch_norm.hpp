#pragma once

#include <optional>

#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// (input - mean) / sqrt(variance + epsilon) * scale + bias, for each entry of axis 0.
class BatchNormLayer final : public detail::FloatLayer {
 public:
  BatchNormLayer(const Tensor<float>& mean, const Tensor<float>& variance,
                 const std::optional<Tensor<float>>& scale = {},
                 const std::optional<Tensor<float>>& bias = {}, double epsilon = 1e-5);

  static constexpr const char* kind_name = "batchnorm";
  static BatchNormLayer from(const detail::Fields& fields) {
    return {fields.get<Tensor<float>>("mean"), fields.get<Tensor<float>>("variance"),
            fields.find<Tensor<float>>("scale"), fields.find<Tensor<float>>("bias"),
            fields.get<double>("epsilon")};
  }

  Shape output_shape(const Shape& input) const override;
  std::optional<detail::Affine> affine() const override;
  detail::Fields fields() const override {
    return {{{"mean", mean_},
             {"variance", variance_},
             {"scale", scale_},
             {"bias", bias_},
             {"epsilon", epsilon_}}};
  }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Tensor<float> mean_, variance_, scale_, bias_;
  double epsilon_;
};

}  // namespace bitspike
