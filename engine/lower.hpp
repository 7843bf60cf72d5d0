#pragma once

#include <map>
#include <string>

#include "bitspike/engine/network.hpp"
#include "bitspike/layers/design.hpp"
#include "bitspike/layers/program.hpp"

namespace bitspike {

/// For each layer named, the input magnitude that a stream of all ones stands for.
using Ranges = std::map<std::string, double>;

namespace detail {

/// Refuses a design or ranges that do not fit the network.
void validate(const Network& network, const Design& design, const Ranges& ranges);

/// The layers that need an input range under this design.
std::vector<std::string> layers_with_levels(const Network& network, const Design& design);

/// `ranges` has every layer that needs one.
Program lower(const Network& network, const Design& design, const Ranges& ranges, bool shortcuts);

}  // namespace detail
}  // namespace bitspike
