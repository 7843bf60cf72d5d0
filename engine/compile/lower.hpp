#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

/// `build` has a range for every layer that needs one.
Program lower(const Network& network, const Build& build);

/// That layer of the network alone, as `BoundLayer::run` describes it.
Program lower_alone(const Network& network, const Network::Node& node, const Placement& placement,
                    bool non_negative);

}  // namespace bitspike::detail
