// A neuron model in the integers of a `Fixed` or `Stochastic` design.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"
#include "bitspike/layers/neurons/widths.hpp"

namespace bitspike::detail {

void apply(const NeuronFormat& format, NeuronKind& kind);

/// Gives `step` its parameters and its tally, and notes them in the resolved layer. Returns the
/// starting voltage as levels.
PerNeuron make_integer(Neurons& step, const NeuronModel& model, const NeuronFormat& format,
                       const NeuronUnits& units, const Shape& shape, Lowering& lowering);

template <class Neuron, class T>
void fill_field(std::vector<Neuron>& neurons, T Neuron::*field, const std::vector<double>& values) {
  for (std::size_t i = 0; i < neurons.size(); ++i) neurons[i].*field = static_cast<T>(values[i]);
}

}  // namespace bitspike::detail
