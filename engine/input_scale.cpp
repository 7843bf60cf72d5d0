#include "bitspike/engine/input_scale.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/engine/survey.hpp"
#include "bitspike/layers/rearrange.hpp"

namespace bitspike::detail {
namespace {

/// Bytes and shares of 1 differ by 255, and typical samples from each other by far less than this.
constexpr float other_scale = 32;

bool mostly_beyond(const Tensor<float>& values, float bound) {
  // Odd, so that it does not keep to the border of images.
  const i64 stride = values.size() / 1024 | 1;
  i64 beyond = 0;
  i64 within = 0;
  for (i64 i = 0; i < values.size(); i += stride) {
    beyond += std::abs(values[i]) > bound && std::isfinite(values[i]) ? 1 : 0;
    within += std::abs(values[i]) <= bound && values[i] != 0 ? 1 : 0;
  }
  return beyond > within;
}

}  // namespace

float expected_magnitude(const Network& network, const Build& build) {
  for (const Network::Node& node : network.nodes()) {
    const Arithmetic& arithmetic = build.design.of(node.name);
    const auto* design = std::get_if<Stochastic>(&arithmetic);
    // An adder that can fill up is given room beyond the inputs.
    const auto* fixed = std::get_if<Fixed>(&arithmetic);
    const bool roomy =
        design != nullptr ? saturates(design->adder) : fixed != nullptr && fixed->accumulator_bits;
    if (node.layer->role() == Role::weighted) {
      return build.ranges.contains(node.name) && !roomy
                 ? static_cast<float>(build.ranges.at(node.name))
                 : 0;
    }
    if (node.layer->role() != Role::follows_input &&
        node.layer->kind() != ReshapeLayer::kind_name &&
        node.layer->kind() != TransposeLayer::kind_name)
      break;
  }
  return 0;
}

std::optional<std::string> scale_warning(const Inputs& inputs, float expected) {
  if (expected == 0 || inputs.are_spike_trains() ||
      inputs.values().device().backend().memory_space() != nullptr)
    return {};
  const Tensor<float> values = inputs.values().tensor<float>();
  const auto advice = [&] {
    return text(", which was made for magnitudes up to ", expected,
                "; scale the inputs and the calibration data alike");
  };
  if (mostly_beyond(values, expected * other_scale / 4))
    return "most inputs are far beyond their range" + advice();
  const auto large = [&](float value) { return std::abs(value) >= expected / other_scale; };
  if (std::ranges::any_of(values, large) || !(largest_magnitude(values) > 0)) return {};
  return "the inputs use almost none of their range" + advice();
}

}  // namespace bitspike::detail
