#pragma once

#include "bitspike/engine/placement.hpp"

namespace bitspike::detail {

/// Why an option in a layer's own design cannot take effect there, if there is such an option and
/// it does not merely repeat the design of the network. A design that names every layer has none:
/// that is how a trace holds what each layer inherited.
std::optional<std::string> idle_option(const Network& network, const Build& build);

}  // namespace bitspike::detail
