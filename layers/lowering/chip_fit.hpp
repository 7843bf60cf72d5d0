// One unit for a layer of neurons and the synapses that drive it. docs/chips.md states the rules.
#pragma once

#include "bitspike/layers/lowering/chip_weights.hpp"

namespace bitspike::detail {

/// A dense or convolution layer that has a chip's design.
struct ChipSynapse {
  const WeightedLayer* layer;
  Placement* placement;
  bool keeps_shape = true;  ///< whether its outputs reach the neurons in their own places
  double pooled = 1;        ///< how many of its outputs add up on their way
  /// The most that one of its inputs is: if no neuron fires twice in a step, and at all.
  double steady_input = 1, burst_input = 1;
  bool is_direct = true;  ///< whether no layer lies between it and the neurons
};

/// Fills in the placements of all. The `synapses` are in the order in which the chip takes them.
/// `has_other_edges` is whether anything else drives the neurons, and `has_mantissas` whether the
/// whole network's weights `look_like_mantissas`.
void fit_to_chip(const NeuronModel& model, const Shape& shape, Placement& neurons,
                 const std::vector<ChipSynapse>& synapses, bool has_other_edges,
                 bool has_mantissas);

/// The same for weights that drive no neurons of their chip.
void fit_to_chip(const ChipSynapse& alone);

}  // namespace bitspike::detail
