#include "bitspike/layers/batch_norm.hpp"

#include <cmath>

#include "bitspike/core/finite.hpp"
#include "bitspike/layers/elementwise.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

BatchNormLayer::BatchNormLayer(const Tensor<float>& mean, const Tensor<float>& variance,
                               const std::optional<Tensor<float>>& scale,
                               const std::optional<Tensor<float>>& bias, double epsilon)
    : epsilon_(epsilon) {
  const Shape& channels = mean.shape();
  if (channels.size() != 1 || mean.size() < 1) {
    fail("mean must have a value for each channel, not shape ", shape_text(channels));
  }
  const auto kept = [&](const char* what, const std::optional<Tensor<float>>& given, float usual) {
    if (!given) return Tensor(channels, std::vector(mean.size(), usual));
    if (given->shape() != channels) {
      fail(what, " must have the shape of mean, ", shape_text(channels), ", not ",
           shape_text(given->shape()));
    }
    return finite_copy(what, *given);
  };
  mean_ = kept("mean", mean, 0);
  variance_ = kept("variance", variance, 1);
  scale_ = kept("scale", scale, 1);
  bias_ = kept("bias", bias, 0);
  const double least = std::ranges::min(variance_) + epsilon;
  if (!(least > 0 && std::isfinite(least))) {
    fail("variance + epsilon must be positive and finite, not ", least);
  }
}

std::optional<Affine> BatchNormLayer::affine() const {
  Affine affine;
  for (i64 channel = 0; channel < mean_.size(); ++channel) {
    affine.factor.push_back(scale_[channel] / std::sqrt(variance_[channel] + epsilon_));
    affine.offset.push_back(bias_[channel] - mean_[channel] * affine.factor.back());
  }
  return affine;
}

Shape BatchNormLayer::output_shape(const Shape& input) const {
  if (input[0] != mean_.size()) {
    fail("it has ", mean_.size(), " channels, but its input has shape ", shape_text(input));
  }
  return input;
}

Value BatchNormLayer::lower(Lowering& lowering, const Value& input) const {
  Shape by_channel(input.shape.size(), 1);
  by_channel[0] = mean_.size();
  const auto apply = [&](const char* operation, const std::vector<double>& values,
                         const Value& to) {
    const Tensor<float> rounded(by_channel, {values.begin(), values.end()});
    return ElementwiseLayer(operation, rounded).lower(lowering, to);
  };
  const Affine constants = affine().value();
  return apply("add", constants.offset, apply("multiply", constants.factor, input));
}

}  // namespace bitspike
