// What a network and a design decide for each layer, before any of them is lowered.
#pragma once

#include <map>
#include <string>

#include "bitspike/engine/compile/spike_levels.hpp"
#include "bitspike/engine/network/folding.hpp"

namespace bitspike::detail {

/// All that a program depends on, beside the network.
struct Build {
  /// Refuses a design or ranges that do not fit the network.
  Build(const Network& network, Design given, Ranges known = {}, std::optional<i64> spikes = {});

  Design design;
  Ranges ranges;
  ChannelRanges channel_ranges;  ///< of which `ranges` has each layer's largest
  std::optional<i64> input_spikes;
  /// For each node, what the design and `input_spikes` decide, but for the XOR constants of
  /// automatic generators.
  std::vector<Placement> outline;
  bool shortcuts = true;
  bool is_from_trace = false;        ///< whose design has options filled in that nobody chose
  bool has_idle_range_rule = false;  ///< one was chosen, without samples to apply it to
  std::map<std::string, StdpRule> plastic;  ///< by dense layer
  /// If the input is streams that a stochastic layer takes as they are: their rails.
  int input_rails = 0;
};

void require_own_design(const Network& network, const std::string& name);
/// Whether the network gives levels to all that it multiplies.
bool keeps_all_levels(const Placement& placement);
/// Whether its threshold, if it has one, leaves open how large its state gets.
bool has_open_state(const Network::Node& node);
bool takes_channel_ranges(const Placement& placement);
/// Whether it is neurons with a range for each input and variable, which `channel_ranges` holds.
bool takes_variable_ranges(const Network::Node& node);

/// Whether it needs one, or one can limit its spikes.
bool has_use_for_range(const Placement& placement);
/// The layers that need a range, or have a use for the one that they are given.
std::vector<std::string> layers_with_ranges(const Build& build);

/// Whether the first layer could take streams as the network's input.
bool takes_streams(const Network& network, const Design& design);
/// Its design. Refuses a network with no such layer.
const Stochastic& stream_reader(const Network& network, const Design& design);

/// The length of a design that streams a cycle in each step, or 0.
i64 streamed_cycles(const Network& network, const Design& design);

/// What is known of each node's input: whether it is spikes.
std::vector<std::optional<Counts>> spikes_into(const Network& network,
                                               std::optional<i64> input_spikes);

/// Of a layer that takes no spikes. None if it takes reals.
std::optional<LevelRange> input_levels(const Network::Node& node, const Placement& placement,
                                       std::optional<float> range);

/// `build` has a range for every layer that needs one.
std::vector<Placement> place(const BuiltNodes& built, const Build& build);

}  // namespace bitspike::detail
