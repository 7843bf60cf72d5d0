#include "bitspike/engine/calibration/settling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "bitspike/layers/lowering/chip_room.hpp"

namespace bitspike::detail {
namespace {

/// After so many of its time constants, a state is within a twentieth of its size.
constexpr double time_constants = 3;
/// What is slower than this is worked out, and not run.
constexpr double most_settling_steps = 256;
/// A chip holds four ranges and chosen widths hold 128. A settled state may fill so many of them.
constexpr double settled_ranges_on_chip = 2, settled_ranges = 32;
/// Chosen widths give a range at least 16 bits, of which this leaves 10 to what was seen.
constexpr double most_widening = 64;

/// With all that can drive it.
std::span<const Network::Node> nodes_up_to(const Network& network, const std::string& layer) {
  return {network.nodes().data(), &network.node(layer) + 1};
}

bool has_chosen_width(const Placement& placement) {
  const NeuronFormat* format = neuron_format(placement.arithmetic);
  return format != nullptr && !format->bits && !format->swing_bits && !format->fraction_bits;
}

}  // namespace

i64 settling_steps(const Network& network, const std::string& layer) {
  double steps = 0;
  for (const Network::Node& node : nodes_up_to(network, layer)) {
    if (const NeuronModel* model = node.layer->neuron_model()) {
      const Dynamics& own = model->dynamics;
      steps += time_constants * (memory_of(own.decay) + memory_of(own.current_decay.value_or(0)));
    } else if (node.layer->has_state() && node.layer->effect() == Effect::moves) {
      steps += largest_magnitude(find_per_neuron(node.layer->fields(), "steps").value_or(0));
    }
  }
  return static_cast<i64>(std::min(steps, most_settling_steps));
}

double growth_after(i64 steps, const Network& network, const std::string& layer) {
  const auto growth_of = [&](const PerNeuron& decay) {
    double slowest = 0;
    for (const double each : decay.values()) slowest = std::max(slowest, each < 1 ? each : 0);
    // By squaring, which unlike std::pow gives the same bits everywhere.
    double left = 1;
    for (i64 bits = steps; bits > 0; bits /= 2, slowest *= slowest)
      left *= bits % 2 == 1 ? slowest : 1;
    return 1 / (1 - left);
  };
  double growth = 1;
  for (const Network::Node& node : nodes_up_to(network, layer)) {
    const NeuronModel* model = node.layer->neuron_model();
    if (model == nullptr) continue;
    growth *= growth_of(model->dynamics.current_decay.value_or(0));
    // Firing keeps a voltage from growing.
    if (!model->firing.threshold) growth *= growth_of(model->dynamics.decay);
  }
  return growth;
}

void add_settling_room(const Network& network, const Calibration::Findings& findings,
                       Build& build) {
  const Build as_seen = build;
  std::vector<Placement> placed;
  for (const Placement& placement : as_seen.outline) {
    const auto seen = findings.layers.find(placement.name);
    if (seen == findings.layers.end() || !as_seen.ranges.contains(placement.name)) continue;
    const double range = as_seen.ranges.at(placement.name), settled = seen->second.settled;
    double wanted = 0;
    if (placement.welcomes_range && settled > settled_ranges_on_chip * range) {
      if (placed.empty()) placed = place(BuiltNodes(network, as_seen.design), as_seen);
      wanted = std::min(settled / settled_ranges_on_chip,
                        placed[placement.node].fitted_neurons.value().affordable_range);
    } else if (!placement.welcomes_range && has_chosen_width(placement)) {
      wanted = std::min(settled / settled_ranges, most_widening * range);
    }
    if (wanted > range)
      build.ranges[placement.name] =
          static_cast<float>(std::min<double>(wanted, std::numeric_limits<float>::max()));
  }
}

}  // namespace bitspike::detail
