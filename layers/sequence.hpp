// Layers with state. A network that has one runs on (batch, steps, ...).
#pragma once

#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// SiLU of a depthwise sum over the latest steps of (channels,). `weights` is (channels, taps),
/// with the newest tap last. Its state is "window": (channels, taps - 1), oldest first.
class CausalConvLayer final : public detail::FloatLayer {
 public:
  explicit CausalConvLayer(const Tensor<float>& weights);

  static constexpr const char* kind_name = "causalconv";
  static CausalConvLayer from(const detail::Fields& fields) {
    return CausalConvLayer(fields.get<Tensor<float>>("weights"));
  }

  bool has_state() const override { return true; }
  Shape output_shape(const Shape& input) const override;
  detail::Fields fields() const override { return {{{"weights", weights_}}}; }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  Tensor<float> weights_;
};

/// A fast-weight memory, as `ops::gated_delta`. Its five edges are, in order: queries and keys
/// (heads * dk,), values (heads * dv,), decays and betas (heads,). Its state is "memory": (heads,
/// dv, dk).
class GatedDeltaLayer final : public detail::JoinLayer {
 public:
  explicit GatedDeltaLayer(double output_scale = 1);

  static constexpr const char* kind_name = "gateddelta";
  static GatedDeltaLayer from(const detail::Fields& fields) {
    return GatedDeltaLayer(fields.get<double>("output_scale"));
  }

  bool has_state() const override { return true; }
  Shape joined_shape(const std::vector<Shape>& operands) const override;
  detail::Fields fields() const override { return {{{"output_scale", double{scale_}}}}; }
  detail::Value join(detail::Lowering& lowering,
                     const std::vector<detail::Value>& operands) const override;

 private:
  float scale_;
};

}  // namespace bitspike
