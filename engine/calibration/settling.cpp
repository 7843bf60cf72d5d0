#include "bitspike/engine/calibration/settling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "bitspike/layers/equations/sensitivity.hpp"
#include "bitspike/layers/lowering/chip_room.hpp"
#include "bitspike/layers/neuron.hpp"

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
/// A stated width leaves so many levels to what was seen, and to each step that a state gathered.
constexpr double kept_levels = 1024, kept_levels_of_step = 32;

/// With all that can drive it.
std::span<const Network::Node> nodes_up_to(const Network& network, const std::string& layer) {
  return {network.nodes().data(), &network.node(layer) + 1};
}

bool is_read_out(const Layer& layer) {
  return layer.role() == Role::neuron && !layer.counts({}, {});
}

/// Of the slowest neuron, for each variable of the state. None unless the layer is equations.
std::vector<PerNeuron> decays_of_variables(const Layer& layer) {
  const auto* cells = dynamic_cast<const NeuronLayer*>(&layer);
  if (cells == nullptr) return {};
  const Formula formula = parsed(cells->equations());
  const Sensitivity sensitivity(cells->equations(), formula);
  std::vector<PerNeuron> decays;
  for (const auto& each : cells->equations().state)
    decays.emplace_back(1 - sensitivity.leak(each.first).least);
  return decays;
}

/// Of the states that no firing keeps from growing.
std::vector<PerNeuron> open_decays(const Layer& layer) {
  const NeuronModel* model = layer.neuron_model();
  std::vector<PerNeuron> decays;
  if (is_read_out(layer))
    decays = model != nullptr ? std::vector{model->dynamics.decay} : decays_of_variables(layer);
  if (model != nullptr && model->dynamics.current_decay)
    decays.push_back(*model->dynamics.current_decay);
  return decays;
}

double memory_of_layer(const Layer& layer) {
  if (layer.has_state() && layer.effect() == Effect::moves)
    return largest_magnitude(find_per_neuron(layer.fields(), "steps").value_or(0));
  double steps = 0;
  for (const PerNeuron& decay : open_decays(layer)) steps += memory_of(decay);
  if (is_read_out(layer)) return steps;
  // Firing ends what gathers.
  constexpr double longest = most_settling_steps / time_constants;
  if (const NeuronModel* model = layer.neuron_model())
    steps += memory_of(model->dynamics.decay, longest);
  for (const PerNeuron& decay : decays_of_variables(layer))
    steps += std::isinf(memory_of(decay)) ? longest : memory_of(decay);
  return steps;
}

/// Without a leak, as far as settling is ever followed.
double growth_of(double decay, i64 steps) {
  if (decay == 1) return std::max(most_settling_steps / static_cast<double>(steps), 1.0);
  // By squaring, which unlike std::pow gives the same bits everywhere.
  double left = 1;
  for (i64 bits = steps; bits > 0; bits /= 2, decay *= decay) left *= bits % 2 == 1 ? decay : 1;
  return 1 / (1 - left);
}

/// The range that would hold the settled size, as far as the integers can spare it; or 0.
double range_for(double settled, double range, i64 steps, RangeRule rule,
                 const Placement& placement) {
  if (!placement.weight_shape.empty()) {
    // A stream's noise grows with its range, so it has nothing to spare.
    if (!std::holds_alternative<Fixed>(placement.arithmetic) || rule == RangeRule::Max) return 0;
    return std::min(settled, range * input_top(placement.arithmetic).value() / kept_levels);
  }
  const NeuronFormat* format = neuron_format(placement.arithmetic);
  if (format == nullptr || format->swing_bits) return 0;
  if (!format->bits) return std::min(settled / settled_ranges, most_widening * range);
  if (rule == RangeRule::Max) return 0;
  const double kept = std::max(kept_levels, kept_levels_of_step * static_cast<double>(steps));
  return std::min(settled, range * largest_level(*format->bits) / kept);
}

}  // namespace

std::set<std::string> layers_that_settle(const Network& network) {
  std::set<std::string> layers;
  std::set<int> growing;
  const auto grows = [&](int source) {
    return growing.contains(source) ||
           (source != Network::input && is_read_out(*network.nodes()[source].layer));
  };
  for (int at = 0; at < std::ssize(network.nodes()); ++at) {
    const Network::Node& node = network.nodes()[at];
    const bool is_driven = std::ranges::any_of(node.sources, grows);
    const bool is_neuron = node.layer->role() == Role::neuron;
    if (is_driven && !is_neuron) growing.insert(at);
    if (is_driven || is_neuron) layers.insert(node.name);
  }
  return layers;
}

double memory_up_to(const Network& network, const std::string& layer) {
  double steps = 0;
  for (const Network::Node& node : nodes_up_to(network, layer))
    steps += memory_of_layer(*node.layer);
  return steps;
}

i64 settling_steps(const Network& network, const std::string& layer) {
  return static_cast<i64>(
      std::min(time_constants * memory_up_to(network, layer), most_settling_steps));
}

double growth_after(i64 steps, const Network& network, const std::string& layer) {
  double growth = 1;
  for (const Network::Node& node : nodes_up_to(network, layer)) {
    for (const PerNeuron& decay : open_decays(*node.layer))
      growth *=
          largest_magnitude(mapped(decay, [&](double each) { return growth_of(each, steps); }));
  }
  return growth;
}

void add_settling_room(const Network& network, const Calibration::Findings& findings,
                       RangeRule rule, Build& build) {
  const Build as_seen = build;
  std::vector<Placement> placed;
  for (const Placement& placement : as_seen.outline) {
    const auto seen = findings.layers.find(placement.name);
    if (seen == findings.layers.end() || !as_seen.ranges.contains(placement.name)) continue;
    const double range = as_seen.ranges.at(placement.name), settled = seen->second.settled;
    if (as_seen.channel_ranges.contains(placement.name)) continue;
    double wanted = 0;
    if (placement.welcomes_range && settled > settled_ranges_on_chip * range) {
      if (placed.empty()) placed = place(BuiltNodes(network, as_seen.design), as_seen);
      wanted = std::min(settled / settled_ranges_on_chip,
                        placed[placement.node].fitted_neurons.value().affordable_range);
    } else if (!placement.welcomes_range && settled > slight_growth * seen->second.largest) {
      wanted = range_for(settled, range, findings.steps, rule, placement);
    }
    if (wanted > range)
      build.ranges[placement.name] =
          static_cast<float>(std::min<double>(wanted, std::numeric_limits<float>::max()));
  }
}

}  // namespace bitspike::detail
