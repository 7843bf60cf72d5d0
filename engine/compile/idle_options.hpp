// The options of a design that change nothing in a network.
#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

/// One warning that names them all, with their reasons. None if there are none.
std::optional<std::string> idle_options_warning(const Network& network, const Build& build);

/// With the defaults in their place.
Design without_idle_options(const Network& network, const Build& build);

}  // namespace bitspike::detail
