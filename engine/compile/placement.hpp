// What a network and a design decide for each layer, before any of them is lowered.
#pragma once

#include <map>
#include <string>

#include "bitspike/engine/compile/spike_levels.hpp"
#include "bitspike/engine/network/folding.hpp"

namespace bitspike::detail {

/// All that a program depends on, beside the network.
struct Build {
  Design design;
  Ranges ranges = {};
  std::optional<i64> input_spikes = {};
  bool shortcuts = true;
  std::map<std::string, StdpRule> plastic = {};  ///< by dense layer
  /// If the input is streams that a stochastic layer takes as they are: their rails.
  int input_rails = 0;
};

/// Refuses a design or ranges that do not fit the network.
void validate(const Network& network, const Build& build);

/// All that does not depend on ranges, but for the XOR constants of automatic generators.
std::vector<Placement> outline(const Network& network, const Build& build);

/// The layers that need a range, or whose spikes are limited by the one that they are given.
std::vector<std::string> layers_with_ranges(const Network& network, const Build& build);

/// Whether the first layer could take streams as the network's input.
bool takes_streams(const Network& network, const Design& design);
/// Its design. Refuses a network with no such layer.
const Stochastic& stream_reader(const Network& network, const Design& design);

/// The length of a design that streams, or 0.
i64 streamed_cycles(const Network& network, const Design& design);

/// What is known of each node's input: whether it is spikes.
std::vector<std::optional<Counts>> spikes_into(const Network& network,
                                               std::optional<i64> input_spikes);

/// `build` has a range for every layer that needs one.
std::vector<Placement> place(const Network& network, const BuiltNodes& built, const Build& build);

}  // namespace bitspike::detail
