#pragma once

#include <optional>

#include "bitspike/layers/layer.hpp"

namespace bitspike {

namespace detail {
/// input * factor + offset, for each channel.
struct Affine {
  std::vector<double> factor, offset;
};
}  // namespace detail

/// (input - mean) / sqrt(variance + epsilon) * scale + bias, for each entry of axis 0.
class BatchNormLayer final : public detail::FloatLayer {
 public:
  BatchNormLayer(const Tensor<float>& mean, const Tensor<float>& variance,
                 const std::optional<Tensor<float>>& scale = {},
                 const std::optional<Tensor<float>>& bias = {}, double epsilon = 1e-5);

  detail::Affine affine() const;

  static constexpr const char* kind_name = "batchnorm";
  static BatchNormLayer from(const detail::Fields& fields);

  std::string kind() const override { return kind_name; }
  Shape output_shape(const Shape& input) const override;
  detail::Fields fields() const override;
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Tensor<float> mean_, variance_, scale_, bias_;
  double epsilon_;
};

}  // namespace bitspike
