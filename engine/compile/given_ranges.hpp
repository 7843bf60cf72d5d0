// Gives layers their ranges, and refuses those that they have no use for.
#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

void require_ranges(const Network& network, const Build& build);

/// Whether it is depthwise with a scale for each filter, so that no channel's range costs another.
bool scales_channels_apart(const Network& network, const Placement& placement);
/// Whether it can have ranges by channel, though its design does not ask for them.
bool welcomes_channel_ranges(const Network& network, const Placement& placement);

void set_channel_ranges(const Network& network, const ChannelRanges& given, Build& build);

/// In place of any that it has. An operand that keeps the network's levels does without its own.
void set_operand_ranges(const Network& network, const Placement& product,
                        const std::vector<double>& both, Build& build);

}  // namespace bitspike::detail
