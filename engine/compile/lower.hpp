#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

/// `build` has a range for every layer that needs one.
Program lower(const Network& network, const Build& build);

}  // namespace bitspike::detail
