// Which layers pass whole streams to each other, and what each asks of those that it is given.
#pragma once

#include "bitspike/engine/network/folding.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// Refuses a key that names neither an activation or pool of the network, nor a kind of those.
void require_block_keys(const Network& network, const Stochastic& design);

/// Has a deep network regenerate its streams, unless its design gives a kind of link. The entries
/// of `layers` stay as they are, since that is how a trace holds each layer's.
void choose_link(const Network& network, Design& design);

/// Fills in each `passing` but for its ranges, and refuses what cannot be built. Each placement has
/// the arithmetic that the design gives it.
void plan_streams(const Network& network, const BuiltNodes& built,
                  std::vector<Placement>& placements);

/// Whether streams are made to the node's range.
std::vector<bool> asked_ranges(const BuiltNodes& built, const std::vector<Placement>& placements);

}  // namespace bitspike::detail
