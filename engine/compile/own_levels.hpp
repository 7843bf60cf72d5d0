// Which layers keep the levels that their network has of its own, and what is said of the others.
#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

/// Gives dense and convolution layers and products the grids that their designs leave alone.
/// Refuses a `Fixed` design whose words cannot hold them.
void keep_own_levels(const Network& network, const BuiltNodes& built,
                     std::vector<Placement>& placements);

/// The levels that a quantiser can be given, or that a layer with an `input_grid` takes.
void place_own_levels(const Layer& layer, Placement& placement);

/// If the design quantises any of them again.
std::optional<std::string> requantising_warning(const Network& network, const Build& build,
                                                const Program& program);

}  // namespace bitspike::detail
