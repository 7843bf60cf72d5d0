#include "bitspike/engine/idle_options.hpp"

#include <algorithm>

namespace bitspike::detail {
namespace {

enum class FedBy { numbers, spikes, streams, synapses };

/// With the defaults in place of what such a layer cannot honour.
Arithmetic honoured(Arithmetic arithmetic, FedBy feed) {
  if (auto* fixed = std::get_if<Fixed>(&arithmetic); fixed != nullptr && feed == FedBy::synapses) {
    fixed->faults.reset();
    fixed->accumulator_bits.reset();
  }
  auto* design = std::get_if<Stochastic>(&arithmetic);
  if (design == nullptr || feed == FedBy::numbers) return arithmetic;
  if (feed == FedBy::synapses) {
    return Stochastic{design->length, design->inputs, design->weights, {}, design->state};
  }
  design->inputs = Stochastic().inputs;
  // The scale still says what a stream of all ones stands for.
  design->input_levels = {.scale =
                              feed == FedBy::streams ? design->input_levels.scale : std::nullopt};
  return arithmetic;
}

/// Those that `honoured` can change, by their names in Python, as they would be in the design `at`.
std::map<std::string, Fields> options_by_name(const Arithmetic& arithmetic, const Arithmetic& at) {
  std::map<std::string, Fields> options;
  if (const auto* fixed = std::get_if<Fixed>(&arithmetic)) {
    if (fixed->faults) options["faults"] = to_fields(*fixed->faults);
    if (const auto bits = fixed->accumulator_bits) options["accumulator_bits"].values[""] = *bits;
  }
  if (const auto* design = std::get_if<Stochastic>(&arithmetic)) {
    if (design->faults) options["faults"] = to_fields(*design->faults);
    add_fields(design->adder, options["adder"]);
    options["coding"].values[""] = static_cast<i64>(design->coding);
    options["multiplier"].values[""] = static_cast<i64>(design->multiplier);
    if (const auto* layer = std::get_if<Stochastic>(&at))
      options["inputs"] = to_fields(resolved(design->inputs, layer->length, 0));
    options["input_levels"] = to_fields(design->input_levels);
    options["weight_levels"] = to_fields(design->weight_levels);
  }
  return options;
}

const char* why_idle(FedBy feed) {
  if (feed == FedBy::synapses) return "neurons only add up what their synapses give them";
  return feed == FedBy::spikes ? "it takes spikes and encodes nothing"
                               : "it takes streams and encodes nothing";
}

bool names_every_layer(const Network& network, const Design& design) {
  return std::ranges::all_of(network.nodes(), [&](const Network::Node& node) {
    const Role role = node.layer->role();
    return (role != Role::weighted && role != Role::neuron) || design.layers.contains(node.name);
  });
}

}  // namespace

std::optional<std::string> idle_option(const Network& network, const Build& build) {
  if (names_every_layer(network, build.design)) return {};
  const auto same = [](const Fields& a, const Fields& b) {
    return !first_difference(a, b) && !first_difference(b, a);
  };
  const auto spikes = spikes_into(network, build.input_spikes);
  bool streams = false;
  for (std::size_t at = 0; at < spikes.size(); ++at) {
    const Network::Node& node = network.nodes()[at];
    const Arithmetic& own = build.design.of(node.name);
    const FedBy feed = node.layer->role() == Role::neuron ? FedBy::synapses
                       : spikes[at]                       ? FedBy::spikes
                       : streams                          ? FedBy::streams
                                                          : FedBy::numbers;
    if (node.layer->role() == Role::weighted) streams = streamed_cycles(own) > 0;
    if (!build.design.layers.contains(node.name)) continue;
    auto kept = options_by_name(honoured(own, feed), own);
    auto of_network = options_by_name(build.design.base, own);
    for (const auto& [name, value] : options_by_name(own, own)) {
      if (!same(value, kept[name]) && !same(value, of_network[name]))
        return text("layer '", node.name, "': ", why_idle(feed), ", so its design has no use for ",
                    name);
    }
  }
  return {};
}

}  // namespace bitspike::detail
