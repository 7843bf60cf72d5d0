#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

/// Where the design takes a layer's operands as integer levels, or its weights from streams: the
/// network that computes in float what those stand for. Its layers keep their names.
std::optional<Network> real_network(const Network& network, const Build& build);

}  // namespace bitspike::detail
