#include "bitspike/layers/weighted.hpp"

#include "bitspike/core/finite.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/layers/lowering/quantised.hpp"

namespace bitspike {

using namespace detail;

namespace {

void require_bias_shape(const Tensor<float>& weights, const Tensor<float>& bias) {
  const Shape outputs{weights.shape()[0]};
  if (bias.shape() == outputs) return;
  fail("weights of shape ", shape_text(weights.shape()), " take a bias of shape ",
       shape_text(outputs), ", not ", shape_text(bias.shape()));
}

}  // namespace

WeightedLayer::WeightedLayer(const Tensor<float>& weights, const std::optional<Tensor<float>>& bias,
                             int axes, const char* form, const std::optional<Tensor<float>>& unit) {
  if (std::ssize(weights.shape()) != axes || weights.size() < 1 ||
      weights.size() > max_layer_elements) {
    fail("weights must be ", form, " with 1 to 2^28 elements, not shape ",
         shape_text(weights.shape()));
  }
  if (bias) require_bias_shape(weights, *bias);
  const Shape outputs{weights.shape()[0]};
  weights_ = finite_copy("weights", weights);
  bias_ = bias ? finite_copy("the bias", *bias) : Tensor(outputs, std::vector<float>(outputs[0]));
  if (unit) weight_grid_ = grid_of_weights(weights_, *unit);
}

AnyLayer WeightedLayer::sharing(const Tensor<float>& weights, const Tensor<float>& bias) const {
  const Tensor<float> shaped = weights.reshaped(weights_.shape());
  require_bias_shape(shaped, bias);
  require_finite("weights", shaped);
  require_finite("the bias", bias);
  return holding(shaped, bias);
}

Fields WeightedLayer::fields() const {
  Fields fields{{{"weights", weights_}, {"bias", bias_}}};
  if (weight_grid_) fields.values["unit"] = Tensor(bias_.shape(), weight_grid_->units);
  return fields;
}

Value WeightedLayer::lower(Lowering& lowering, const Value& input) const {
  Heartbeat::checkpoint();
  const Convolution shape = convolution(input.shape);
  const RealConv real{shape,
                      weights_.reshaped({shape.filters, shape.group_channels(), shape.rows.kernel,
                                         shape.columns.kernel}),
                      bias_};
  const Arithmetic& arithmetic = lowering.placement().arithmetic;
  if (const auto* design = std::get_if<Stochastic>(&arithmetic)) {
    return lower_stochastic(lowering, *design, real, input, output_shape(input.shape));
  }
  if (const auto* design = std::get_if<Fixed>(&arithmetic)) {
    return lower_fixed(lowering, *design, real, input, output_shape(input.shape));
  }
  if (packs_spikes(lowering, input)) {
    const SpikeDense step{shape.channels, shape.filters, SpikeDense::Reals{weights_, bias_}};
    return {lower_spike_dense(lowering, step, input), output_shape(input.shape)};
  }
  return {lowering.emit(real, {input.id}), output_shape(input.shape)};
}

}  // namespace bitspike
