#include "bitspike/layers/lowering/chip_room.hpp"

#include <algorithm>

namespace bitspike::detail {
namespace {

/// The steps for which there is room in a current that hardly leaks.
constexpr double longest_current = 4096;

/// The most that any neuron is given in one step.
double largest_drive(const std::vector<ChipSynapse>& synapses,
                     const std::vector<ChipWeights>& weights, double ChipSynapse::*input) {
  const bool line_up =
      synapses.size() == 1 || std::ranges::all_of(synapses, &ChipSynapse::keeps_shape);
  std::vector<SignedSums> totals(line_up && !weights.empty() ? weights[0].filters() : 1);
  for (std::size_t at = 0; at < synapses.size(); ++at) {
    std::vector<SignedSums> own(weights[at].filters());
    for (i64 filter = 0; filter < std::ssize(own); ++filter)
      own[filter] = weights[at].sums(filter, synapses[at].*input);
    add_sums(own, synapses[at].pooled, totals);
  }
  return std::ranges::max(totals, {}, &SignedSums::largest).largest();
}

}  // namespace

ChipRoom room_for(const ChipLayer& layer) {
  const NeuronModel& model = layer.model;
  const double steady =
      layer.gain * largest_drive(layer.synapses, layer.weights, &ChipSynapse::steady_input);
  const double burst =
      layer.gain * largest_drive(layer.synapses, layer.weights, &ChipSynapse::burst_input);
  const double current =
      steady * memory_of(model.dynamics.current_decay.value_or(0), longest_current);
  ChipRoom room{current, current + burst - steady};
  if (model.firing.threshold) return room;
  const double step = current + largest_magnitude(drift_of(model.dynamics));
  room.voltage = largest_magnitude(starting_voltage(model)) +
                 (step > 0 ? step * memory_of(model.dynamics.decay) : 0);
  return room;
}

void add_sums(const std::vector<SignedSums>& by_filter, double factor,
              std::vector<SignedSums>& totals) {
  std::vector<SignedSums> own(totals.size());
  for (std::size_t filter = 0; filter < by_filter.size(); ++filter) {
    SignedSums& most = own[filter % own.size()];
    most = {std::max(most.positive, by_filter[filter].positive),
            std::max(most.negative, by_filter[filter].negative)};
  }
  for (std::size_t i = 0; i < totals.size(); ++i) {
    totals[i].positive += own[i].positive * factor;
    totals[i].negative += own[i].negative * factor;
  }
}

double leak_error(const Dynamics& dynamics, double longest) {
  // Each leak errs by half a level on average, and always to the same side.
  const auto of_leak = [](const PerNeuron& decay) {
    return std::ranges::any_of(decay.values(), [](double each) { return each > 0 && each < 1; })
               ? 0.5
               : 0;
  };
  const PerNeuron current = dynamics.current_decay.value_or(0);
  return of_leak(dynamics.decay) + of_leak(current) * memory_of(current, longest);
}

double memory_of(const PerNeuron& decay, double most) {
  return 1 / std::max(1 - std::ranges::max(decay.values()), 1 / most);
}

}  // namespace bitspike::detail
