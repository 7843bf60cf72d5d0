#pragma once

#include <optional>

#include "bitspike/core/window.hpp"
#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// What dense and convolution layers share: finite weights, a bias, and their arithmetic.
class WeightedLayer : public Layer {
 public:
  const Tensor<float>& weights() const { return weights_; }
  /// Zeros, if none was given.
  const Tensor<float>& bias() const { return bias_; }
  /// If it was given a unit: one number, or one for each filter, of which each weight is a whole
  /// number. A design then keeps those levels.
  const std::optional<detail::WeightGrid>& weight_grid() const { return weight_grid_; }

  detail::Role role() const override { return detail::Role::weighted; }
  const WeightedLayer* weighted() const override { return this; }
  virtual detail::Convolution convolution(const Shape& input) const = 0;
  /// A copy with as many other weights, another bias, and no unit.
  AnyLayer with(const Tensor<float>& weights, const Tensor<float>& bias) const {
    return sharing(weights.copy(), bias.copy());
  }
  /// The same without copies, for tensors that own their elements and that nobody changes.
  AnyLayer sharing(const Tensor<float>& weights, const Tensor<float>& bias) const;
  detail::Fields fields() const override;
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 protected:
  /// `form` names the `axes` of the weights, for messages.
  WeightedLayer(const Tensor<float>& weights, const std::optional<Tensor<float>>& bias, int axes,
                const char* form, const std::optional<Tensor<float>>& unit);

  template <class Kind>
  static AnyLayer changed(Kind layer, const Tensor<float>& weights, const Tensor<float>& bias) {
    layer.weights_ = weights;
    layer.bias_ = bias;
    layer.weight_grid_.reset();
    return layer;
  }

 private:
  virtual AnyLayer holding(const Tensor<float>& weights, const Tensor<float>& bias) const = 0;

  Tensor<float> weights_, bias_;
  std::optional<detail::WeightGrid> weight_grid_;
};

}  // namespace bitspike
