#include "bitspike/engine/compile/chip_plan.hpp"

#include <algorithm>

#include "bitspike/engine/compile/chip_size.hpp"
#include "bitspike/layers/lowering/chip_likeness.hpp"

namespace bitspike::detail {
namespace {

class ChipPlanner {
 public:
  ChipPlanner(const BuiltNodes& built, std::vector<Placement>& placements)
      : built_(built), placements_(placements), size_(built) {}

  void place() {
    std::vector<const WeightedLayer*> weighted;
    for_each_on_chip([&](const ChipTraits&, const Network::Node& node, Placement&) {
      if (node.layer->role() == Role::weighted) weighted.push_back(node.layer->weighted());
    });
    has_mantissas_ = look_like_mantissas(weighted);
    for_each_on_chip([&](const ChipTraits& chip, const Network::Node& node, Placement& placement) {
      if (node.layer->role() == Role::weighted) place_inputs(chip, node, placement);
      if (!has_own_design(*node.layer)) report_layer(chip, node, placement);
    });
    for_each_on_chip([&](const ChipTraits& chip, const Network::Node& node, Placement& placement) {
      if (node.layer->role() == Role::neuron) place_neurons(chip, node, placement);
    });
    for_each_on_chip([&](const ChipTraits&, const Network::Node& node, Placement& placement) {
      if (node.layer->role() != Role::weighted || placement.fitted_weights) return;
      placement.misfits.emplace_back(
          "its output does not go to just one layer of the chip's neurons, as a synapse's must");
      fit_to_chip({node.layer->weighted(), &placement});
    });
  }

 private:
  template <class Visit>
  void for_each_on_chip(const Visit& visit) {
    for (Placement& placement : placements_) {
      if (const ChipTraits* chip = chip_of(placement.arithmetic)) {
        explained(text("layer '", placement.name, "'"),
                  [&] { visit(*chip, built_.nodes[placement.node], placement); });
      }
    }
  }

  bool reads_input(const Network::Node& node) const {
    const int source = node.sources[0];
    if (node.sources.size() > 1 || source == Network::input) return node.sources.size() == 1;
    return built_.nodes[source].layer->effect() == Effect::moves &&
           reads_input(built_.nodes[source]);
  }

  void place_inputs(const ChipTraits& chip, const Network::Node& node, Placement& placement) const {
    if (!placement.spikes)
      placement.misfits.emplace_back("its inputs are numbers, but the chip's synapses take spikes");
    if (!reads_input(node)) return;
    const Shape& weights = placement.weight_shape;
    if (chip.inputs != ChipTraits::unlimited && weights.size() > 2)
      placement.misfits.emplace_back(
          "it is a convolution, but the chip's inputs go through one matrix");
    if (weights.size() == 2 && weights[1] > chip.inputs)
      placement.misfits.push_back(
          text("it has ", weights[1], " inputs, but the chip has ", chip.inputs));
    if (!placement.spikes || placement.inputs.value().top <= chip.input_spikes) return;
    placement.misfits.push_back(text("its inputs have up to ", placement.inputs.value().top,
                                     " spikes a step, but the chip clips them at ",
                                     chip.input_spikes));
    placement.inputs = {static_cast<float>(chip.input_spikes), static_cast<i32>(chip.input_spikes)};
  }

  /// Pools that add spikes can be part of the next weights.
  static void report_layer(const ChipTraits& chip, const Network::Node& node,
                           Placement& placement) {
    const Layer& layer = *node.layer;
    if (layer.effect() != Effect::moves && (layer.effect() != Effect::adds || !placement.spikes))
      placement.misfits.push_back(
          text("it is a ", layer.kind(), " layer, which the chip cannot compute here"));
    // One step is what its spikes take anyway.
    if (!chip.has_delays && layer.effect() == Effect::moves && layer.has_state() &&
        largest_magnitude(find_per_neuron(layer.fields(), "steps").value_or(0)) > 1)
      placement.misfits.emplace_back("it delays by several steps, but the chip's spikes take one");
  }

  /// The spikes of a step that the neurons before a node ask for, and that they get.
  std::pair<i64, i64> bursts_into(const Network::Node& node) const {
    i64 asked = most_spikes, held = 1;
    for (const int source : node.sources) {
      std::pair<i64, i64> own{1, 1};
      if (source != Network::input && built_.nodes[source].layer->role() != Role::neuron) {
        own = bursts_into(built_.nodes[source]);
      } else if (source != Network::input) {
        const i64 top = fired(*built_.nodes[source].layer).value_or(Counts{1}).top;
        const ChipTraits* chip = chip_of(placements_[source].arithmetic);
        own = {top, chip != nullptr ? std::min(top, chip->max_spikes) : top};
      }
      asked = std::min(asked, own.first);
      held = std::max(held, own.second);
    }
    return {asked, held};
  }

  ChipSynapse synapse_of(int at, bool keeps_shape, double pooled) {
    const Network::Node& node = built_.nodes[at];
    Placement& placement = placements_[at];
    const double range = placement.inputs.value().range;
    ChipSynapse synapse{node.layer->weighted(), &placement, keeps_shape, pooled, range, range};
    if (const auto& spikes = placement.spikes) {
      const auto [asked, held] = bursts_into(node);
      const double once =
          static_cast<double>(spikes->top) / static_cast<double>(spikes->divisor * asked);
      synapse.steady_input = std::min(range, once);
      synapse.burst_input = std::min(range, once * static_cast<double>(held));
    }
    return synapse;
  }

  /// The layer whose levels reach the neurons through that source, if it is on their chip.
  std::optional<ChipSynapse> synapse_at(int source, const ChipTraits& chip, const Shape& shape) {
    bool keeps_shape = true;
    double pooled = 1;
    for (; source != Network::input && built_.readers[source] == 1;
         source = built_.nodes[source].sources[0]) {
      const Network::Node& node = built_.nodes[source];
      keeps_shape = keeps_shape && node.output_shape == shape;
      if (node.layer->role() == Role::weighted && chip_of(placements_[source].arithmetic) == &chip)
        return synapse_of(source, keeps_shape, pooled);
      if (node.layer->role() != Role::follows_input || node.sources.size() > 1) break;
      keeps_shape = keeps_shape && (node.layer->has_state() || built_.folded_into[source]);
      if (node.sources[0] == Network::input) break;
      if (const auto sum =
              node.layer->counts(Counts{1}, built_.nodes[node.sources[0]].output_shape))
        pooled *= static_cast<double>(sum->top) / static_cast<double>(sum->divisor);
    }
    return {};
  }

  void place_neurons(const ChipTraits& chip, const Network::Node& node, Placement& placement) {
    const NeuronModel* model = node.layer->neuron_model();
    if (model == nullptr)
      fail(chip.name, " has only the neurons of a LifLayer; give these another design in layers");
    if (const auto rules = broken_rules(chip, *model); !rules.empty())
      placement.misfits.push_back("its neurons have " + listed(rules) +
                                  ", unlike the chip's (the layer's own rules are kept)");
    if (model->firing.max_spikes > chip.max_spikes)
      placement.misfits.push_back(
          text("its max_spikes of ", model->firing.max_spikes, " becomes ", chip.max_spikes));
    std::vector<ChipSynapse> synapses;
    for (const int source : node.sources) {
      if (auto synapse = synapse_at(source, chip, node.output_shape)) {
        synapse->is_direct = synapse->placement->node == source;
        synapses.push_back(*synapse);
      } else {
        placement.misfits.push_back(text(
            "it is driven by '", source == Network::input ? "input" : built_.nodes[source].name,
            "', but the chip's neurons only by synapses of their own"));
      }
    }
    std::ranges::stable_sort(synapses, {}, [&](const ChipSynapse& each) {
      return spike_source(built_, each.placement->node);
    });
    fit_to_chip(*model, node.output_shape, placement, synapses,
                synapses.size() < node.sources.size(), has_mantissas_);
    size_.add(chip, placement, synapses);
  }

  const BuiltNodes& built_;
  std::vector<Placement>& placements_;
  ChipSize size_;
  bool has_mantissas_ = false;
};

}  // namespace

void place_on_chips(const BuiltNodes& built, std::vector<Placement>& placements) {
  ChipPlanner(built, placements).place();
}

}  // namespace bitspike::detail
