#include "bitspike/layers/lowering/chip_layer.hpp"

#include <algorithm>
#include <cmath>

namespace bitspike::detail {
namespace {

void scale_voltages(NeuronModel& model, const PerNeuron& factor) {
  const auto scale = [&](PerNeuron& of) { of = combined(of, factor, std::multiplies()); };
  auto& [dynamics, firing] = model;
  scale(dynamics.v_leak);
  scale(firing.v_reset);
  for (auto* each : {&dynamics.v_initial, &firing.threshold, &firing.v_floor}) {
    if (*each) scale(**each);
  }
}

/// For each filter, the share that its neurons have of the largest gain, if they have one.
std::optional<std::vector<double>> filter_shares(const ChipSynapse& synapse,
                                                 const Tensor<double>& shares) {
  const i64 filters = synapse.layer->bias().size();
  // A sign cannot pass a ReLU or a max pool.
  if (is_uniform(shares) && shares[0] >= 0) return std::vector(filters, shares[0]);
  if (!synapse.keeps_shape) return {};
  std::vector<double> each(filters);
  for (i64 filter = 0; filter < filters; ++filter) {
    const Tensor<double> own = shares.rows(filter, 1);
    if (!is_uniform(own)) return {};
    each[filter] = own[0];
  }
  return each;
}

}  // namespace

bool is_uniform(const PerNeuron& of) {
  const auto [least, most] = std::ranges::minmax(of.values());
  return most - least <= 0x1p-21 * std::max(most, -least);
}

ChipLayer::ChipLayer(const NeuronModel& asked, Shape of_neurons, const Placement& neurons,
                     std::vector<ChipSynapse> driving, bool with_other_edges)
    : chip(chip_of(neurons.arithmetic)),
      given(asked),
      model(asked),
      shape(std::move(of_neurons)),
      range(neurons.voltage_range),
      synapses(std::move(driving)),
      has_other_edges(with_other_edges),
      exact_threshold(largest_magnitude(asked.firing.threshold.value_or(0))) {
  round_decays();
  share_gains();
}

void ChipLayer::round_decays() {
  const auto held = [&](const PerNeuron& decay) {
    return mapped(held_leak(decay, chip->format), [](double leak) { return 1 - leak; });
  };
  model.dynamics.decay = held(model.dynamics.decay);
  if (!has_current()) return;
  PerNeuron& decay = *model.dynamics.current_decay = held(*model.dynamics.current_decay);
  if (!chip->adds_first) return;
  // A current that leaks all that it is given would pass nothing on.
  decay = combined(decay, model.dynamics.current_gain,
                   [](double each, double own) { return each == 0 && own != 0 ? 0.5 : each; });
  model.dynamics.current_gain = current_gain_ =
      combined(model.dynamics.current_gain, decay,
               [](double own, double each) { return each > 0 ? own / each : 1; });
}

void ChipLayer::share_gains() {
  const double of_voltage = largest_gain(model.dynamics.gain);
  const double of_current = largest_gain(model.dynamics.current_gain);
  gain = of_voltage * of_current;
  const Tensor<double> shares =
      each_value(combined(model.dynamics.gain, model.dynamics.current_gain,
                          [&](double first, double second) { return first * second / gain; }),
                 shape);
  const bool can_share = !has_other_edges && std::ranges::all_of(synapses, [&](const auto& each) {
    return filter_shares(each, shares).has_value();
  });
  weights.clear();
  for (const ChipSynapse& each : synapses) {
    weights.emplace_back(*each.layer, *each.placement,
                         can_share ? filter_shares(each, shares).value()
                                   : std::vector(each.layer->bias().size(), 1.0));
  }
  has_multipliers = !can_share && (!is_uniform(shares) || shares[0] < 0);
  if (can_share) {
    model.dynamics.gain = of_voltage;
    model.dynamics.current_gain = of_current;
  }
}

void ChipLayer::keep_charges() {
  if (chip->format.decay != Decay::Shift || !has_current()) return;
  const PerNeuron factor =
      combined(*given.dynamics.current_decay, model.dynamics.current_decay.value(),
               [](double asked, double held) { return asked < 1 ? (1 - held) / (1 - asked) : 1; });
  model.dynamics.gain = given.dynamics.gain;
  model.dynamics.current_gain = combined(current_gain_, factor, std::multiplies());
  share_gains();
}

void ChipLayer::magnify(std::vector<double> factors) {
  magnifications = factors;
  for (ChipWeights& each : weights) each = each.scaled(factors);
  Shape by_filter(shape.size(), 1);
  by_filter[0] = shape[0];
  const PerNeuron factor = Tensor<double>(by_filter, std::move(factors));
  scale_voltages(given, factor);
  scale_voltages(model, factor);
}

double ChipLayer::largest_voltage() const {
  const Firing& firing = given.firing;
  return std::max({largest_magnitude(firing.threshold.value_or(0)),
                   largest_magnitude(firing.v_reset), largest_magnitude(starting_voltage(given)),
                   largest_magnitude(drift_of(given.dynamics))});
}

double ChipLayer::largest_weight() const {
  double most = 0;
  for (const ChipWeights& each : weights)
    most = std::max({most, each.largest() * each.reach() * gain, each.largest_bias() * gain});
  return most;
}

double ChipLayer::mantissa_unit(const ChipWeights& of, double input) const {
  return input * chip->step / of.spike();
}

bool ChipLayer::holds_weights(double unit) const {
  return std::ranges::all_of(weights, [&](const ChipWeights& each) {
    return each.exact_shift(mantissa_unit(each, unit / gain)).has_value();
  });
}

double ChipLayer::filling(double unit) const {
  double most = 0;
  for (const ChipWeights& each : weights)
    most = std::max(most, each.least_unit() / mantissa_unit(each, unit / gain));
  return most;
}

}  // namespace bitspike::detail
