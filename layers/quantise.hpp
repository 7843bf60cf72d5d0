#pragma once

#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// (level - zero_point) * scale, where the level is input / scale, rounded, plus `zero_point`, and
/// held from `low` to `high`. With `adds_first`, the zero point is added before rounding.
/// `scale` and `zero_point` broadcast to the input. `rounding` is "nearest" (a half to the even
/// level), "half_away", "half_towards_zero", "floor", "ceil", "away", "towards_zero", or "sign",
/// which gives -1 below zero and else 1.
class QuantiseLayer final : public detail::FloatLayer {
 public:
  QuantiseLayer(const Tensor<float>& scale, std::int64_t low, std::int64_t high,
                const std::optional<Tensor<float>>& zero_point = {},
                std::string rounding = "nearest", bool adds_first = false);

  static constexpr const char* kind_name = "quantise";
  static QuantiseLayer from(const detail::Fields& fields);

  Shape output_shape(const Shape& input) const override;
  std::optional<detail::Grid> grid(const std::optional<detail::Grid>& input,
                                   const Shape& shape) const override;
  std::optional<float> rounds_to() const override;
  detail::Fields fields() const override;
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  bool is_sign() const { return rounding_ == "sign"; }
  /// Whether the zero point can change which way a value is rounded.
  bool shifts_input() const;
  /// Its levels, less the zero point if all have the same. Those of a sign are -1 and 0.
  detail::Value rounded(detail::Lowering& lowering, detail::Value input) const;

  Tensor<float> scale_, zero_point_;
  std::int64_t low_, high_;
  std::string rounding_;
  bool adds_first_;
};

}  // namespace bitspike
