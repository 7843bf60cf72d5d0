#include "bitspike/layers/lowering/chip_fit.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bitspike/layers/lowering/chip_misfits.hpp"
#include "bitspike/layers/lowering/chip_scale.hpp"

namespace bitspike::detail {
namespace {

double voltage_unit(ChipLayer& layer, const std::optional<OwnUnit>& own) {
  if (own && own->stays) return own->voltage;
  layer.keep_charges();
  magnify_small_filters(layer);
  const double unit = scaled_unit(layer);
  if (!own) return unit;
  // A power of two keeps the weights exact, and so the ties of their sums with thresholds.
  const double exact = std::ldexp(own->voltage, -std::max(std::ilogb(own->voltage / unit), 0));
  return exact >= unit && layer.holds_weights(exact) ? exact : unit;
}

NeuronUnits units_for(const ChipLayer& layer, double voltage) {
  using Limits = std::numeric_limits<float>;
  const double exact = voltage / layer.gain;
  if (std::min(exact, voltage) < Limits::min() || exact > Limits::max()) {
    fail("one level of its voltage, ", voltage, ", or of its input, ", exact,
         ", does not fit float32");
  }
  const double input = static_cast<float>(exact);
  return {input, input * largest_gain(layer.model.dynamics.current_gain), input * layer.gain};
}

void place_weights(const ChipLayer& layer, double input, bool is_as_given) {
  for (const ChipWeights& each : layer.weights) {
    // An input that is no spike reaches its range where a spike would be 1.
    const double unit =
        layer.mantissa_unit(each, input) * (is_as_given ? 1 : each.spike() / each.reach());
    each.place(std::ldexp(unit, each.fitting_shift(unit)),
               [&](double bias) { return input * held_bias(*layer.chip, bias / input); });
  }
}

NeuronModel with_whole_voltages(const ChipLayer& layer, double unit) {
  NeuronModel model = layer.model;
  Firing& firing = model.firing;
  model.dynamics.v_initial = starting_voltage(layer.given);
  const PerNeuron drift = mapped(drift_of(layer.given.dynamics), [&](double each) {
    return held_bias(*layer.chip, each / unit) * unit;
  });
  model.dynamics.v_leak = combined(drift, model.dynamics.decay, [](double each, double decay) {
    return decay < 1 ? each / (1 - decay) : 0;
  });
  firing.max_spikes = std::min(firing.max_spikes, layer.chip->max_spikes);
  if (layer.chip->is_symmetric && !firing.v_floor) firing.v_floor = -layer.top() * unit;
  if (!firing.threshold) return model;
  const double step = layer.chip->step * unit;
  firing.threshold = mapped(*firing.threshold, [&](double each) {
    return step * std::max(std::rint(each / step), each > 0 ? 1 : -layer.top());
  });
  return model;
}

/// None unless the chip saturates a current after each spike, and could be given these.
std::vector<DeliveredSynapse> delivered(const ChipLayer& layer) {
  if (!layer.chip->adds_first || !layer.has_current() || layer.has_other_edges ||
      layer.has_multipliers)
    return {};
  std::vector<DeliveredSynapse> all;
  for (std::size_t at = 0; at < layer.synapses.size(); ++at) {
    if (!layer.weights[at].takes_spikes() || layer.weights[at].largest_bias() > 0) return {};
    const ChipSynapse& each = layer.synapses[at];
    const bool has_own_sums =
        std::get<Fixed>(each.placement->arithmetic).accumulator_bits.has_value();
    all.push_back({each.placement->node, each.pooled, each.is_direct && !has_own_sums});
  }
  return all;
}

}  // namespace

void fit_to_chip(const NeuronModel& model, const Shape& shape, Placement& neurons,
                 const std::vector<ChipSynapse>& synapses, bool has_other_edges,
                 bool has_mantissas) {
  ChipLayer layer(model, shape, neurons, synapses, has_other_edges);
  const std::optional<OwnUnit> own = own_unit(layer, has_mantissas);
  const NeuronUnits units = units_for(layer, voltage_unit(layer, own));
  place_weights(layer, units.input, own && own->stays);
  neurons.neuron_format = layer.chip->format;
  neurons.neuron_format->fraction_bits.reset();
  neurons.inputs = {static_cast<float>(units.input), 1};
  neurons.overflowing_input = std::numeric_limits<double>::infinity();
  neurons.fitted_neurons = {with_whole_voltages(layer, units.voltage), units, delivered(layer),
                            affordable_range(layer, units.voltage)};
  report_misfits(layer, own, neurons);
}

void fit_to_chip(const ChipSynapse& alone) {
  const ChipWeights weights(*alone.layer, *alone.placement,
                            std::vector(alone.layer->bias().size(), 1.0));
  const std::optional<int> shift = weights.exact_shift(1);
  if (!shift && weights.are_declared())
    fail(
        "weight_levels says that its weights are the chip's own integers, but it does not hold "
        "them");
  weights.place(shift ? std::ldexp(1, *shift) : weights.least_unit(), std::identity());
}

}  // namespace bitspike::detail
