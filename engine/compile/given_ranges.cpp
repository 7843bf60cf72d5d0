#include "bitspike/engine/compile/given_ranges.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/engine/compile/chip_plan.hpp"

namespace bitspike::detail {
namespace {

void require_range(const Network& network, const std::vector<Placement>& placements,
                   const std::string& name, double range) {
  const Network::Node& node = network.node(name);
  const Placement& placement = placements[&node - network.nodes().data()];
  const bool is_weighted = node.layer->role() == Role::weighted;
  const bool is_neuron = node.layer->role() == Role::neuron;
  if (!placement.needs_range) require_own_design(network, name);
  if (keeps_all_levels(placement)) {
    fail("'", name,
         "' takes the levels that the network gives its inputs, so it has no use for a range");
  }
  if (is_weighted && placement.spikes && !takes_many_spikes(placement)) {
    fail("'", name, "' takes spikes, which it counts exactly, so it has no use for a range");
  }
  if (is_weighted && !placement.spikes && !depends_on_data(input_levels_of(placement.arithmetic))) {
    fail("the design leaves the inputs of '", name, "' unscaled, so it has no use for a range");
  }
  if (is_neuron && chip_of(placement.arithmetic) != nullptr && !placement.welcomes_range)
    fail("a chip scales the state of '", name, "' with its weights, so it has no use for a range");
  // Float takes the ranges of any design, and so a chip's range of a current.
  const bool takes_current =
      placement.welcomes_range ||
      (std::holds_alternative<Float>(placement.arithmetic) && has_open_state(node));
  if (is_neuron && !node.layer->needs_range({}) && !takes_current) {
    fail("the state of '", name, "' is scaled from its ",
         node.layer->neuron_model() != nullptr ? "threshold" : "formats",
         ", so it has no use for a range");
  }
  const NeuronFormat* format = neuron_format(placement.arithmetic);
  if (is_neuron && format != nullptr && format->fraction_bits && !placement.welcomes_range) {
    fail("state_fraction_bits scales the state of '", name, "', so it has no use for a range");
  }
  using Limits = std::numeric_limits<float>;
  if (!(range >= Limits::denorm_min() && range <= Limits::max())) {
    fail("the input range of '", name, "' must be a positive float32, not ", range);
  }
}

void require_one_for_each_channel(const Network& network, const Network::Node& node,
                                  const std::vector<double>& ranges) {
  const i64 channels = shape_of(network, node.sources[0])[0];
  if (std::ssize(ranges) != channels)
    fail("'", node.name, "' has ", channels, " channels, not ", ranges.size());
}

bool is_depthwise(const Network& network, const Placement& placement) {
  const Shape& weights = placement.weight_shape;
  return weights.size() > 2 && weights[1] == 1 &&
         shape_of(network, network.nodes()[placement.node].sources[0])[0] > 1;
}

/// Such a layer takes the ranges of any design, and where it can have only one, their largest.
bool takes_any_ranges(const Network& network, const Placement& placement) {
  return is_depthwise(network, placement) ||
         (!placement.weight_shape.empty() && std::holds_alternative<Float>(placement.arithmetic));
}

const Levels& weight_levels_of(const Arithmetic& arithmetic) {
  const auto* fixed = std::get_if<Fixed>(&arithmetic);
  return fixed != nullptr ? fixed->weight_levels : std::get<Stochastic>(arithmetic).weight_levels;
}

/// The one that takes a product's range, if the other keeps the network's levels.
std::optional<int> only_open_operand(const Placement& product) {
  const auto& [first, second] = product.operand_grids;
  if (first.has_value() == second.has_value()) return {};
  return first ? 1 : 0;
}

}  // namespace

void require_ranges(const Network& network, const Build& build) {
  for (const auto& given : build.ranges) {
    explained("ranges", [&] { require_range(network, build.outline, given.first, given.second); });
  }
}

bool scales_channels_apart(const Network& network, const Placement& placement) {
  if (!is_depthwise(network, placement)) return false;
  const Levels& rule = weight_levels_of(placement.arithmetic);
  return is_by_channel(rule) && !are_given(rule);
}

bool welcomes_channel_ranges(const Network& network, const Placement& placement) {
  if (!placement.needs_range || !scales_channels_apart(network, placement)) return false;
  const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
  if (design != nullptr &&
      (design->streaming || std::holds_alternative<GivenStreams>(design->weights)))
    return false;
  return !placement.weight_grid && !input_levels_of(placement.arithmetic).scale &&
         chip_of(placement.arithmetic) == nullptr;
}

void set_channel_ranges(const Network& network, const ChannelRanges& given, Build& build) {
  for (const auto& own : given) {
    explained("ranges", [&] {
      const auto& [name, ranges] = own;
      const Network::Node& node = network.node(name);
      const Placement& placement = build.outline[&node - network.nodes().data()];
      const bool by_variable = takes_variable_ranges(node);
      const bool by_channel =
          takes_channel_ranges(placement) || welcomes_channel_ranges(network, placement);
      if (placement.is_product) {
        if (only_open_operand(placement))
          fail("'", name, "' takes one range, since the network gives its other operand levels");
        if (ranges.size() != 2)
          fail("'", name, "' takes a range for each of its 2 operands, not ", ranges.size());
      } else if (by_channel || takes_any_ranges(network, placement)) {
        require_one_for_each_channel(network, node, ranges);
      } else if (!by_variable) {
        fail("'", name, "' has one range, since its design does not scale its inputs by channel");
      }
      if (build.ranges.contains(name))
        fail("'", name, "' is given one range, and one for each channel too");
      double largest = 0;
      for (const double range : ranges) {
        if (range != 0 || !by_variable) require_range(network, build.outline, name, range);
        largest = std::max(largest, range);
      }
      require_range(network, build.outline, name, largest);
      build.ranges[name] = largest;
      if (!by_channel && !by_variable && !placement.is_product) return;
      for (const double range : ranges)
        build.channel_ranges[name].push_back(static_cast<float>(range));
    });
  }
}

void set_operand_ranges(const Network& network, const Placement& product,
                        const std::vector<double>& both, Build& build) {
  build.ranges.erase(product.name);
  if (const auto open = only_open_operand(product); open && both.size() == 2) {
    build.ranges[product.name] = both[*open];
  } else {
    set_channel_ranges(network, {{product.name, both}}, build);
  }
}

}  // namespace bitspike::detail
