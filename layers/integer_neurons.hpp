// A neuron model in the integers of a `Fixed` or `Stochastic` design.
#pragma once

#include "bitspike/layers/lowering.hpp"
#include "bitspike/layers/neuron_model.hpp"

namespace bitspike::detail {

/// What one level of each quantity stands for.
struct NeuronUnits {
  float input;
  double current, voltage;
};

/// Whether neither the format nor a threshold gives the voltage its scale.
bool needs_range(const NeuronModel& model, const NeuronFormat& format);

/// Fills in the format, the range and the input levels of a layer of neurons.
void place_neurons(const NeuronModel& model, std::optional<float> range, Placement& placement);

NeuronFormat with_usual_widths(NeuronFormat format);

NeuronUnits neuron_units(const NeuronModel& model, const NeuronFormat& format,
                         std::optional<float> range);

/// The level of the largest threshold.
i32 threshold_level(const NeuronFormat& format);
void apply(const NeuronFormat& format, NeuronKind& kind);

/// Gives `step` its parameters and its tally, and notes them in the resolved design.
void make_integer(Neurons& step, const NeuronModel& model, const NeuronFormat& format,
                  const NeuronUnits& units, const Shape& shape, Lowering& lowering);

template <class Neuron, class T>
void fill_field(std::vector<Neuron>& neurons, T Neuron::*field, const std::vector<double>& values) {
  for (std::size_t i = 0; i < neurons.size(); ++i) neurons[i].*field = static_cast<T>(values[i]);
}

}  // namespace bitspike::detail
