#pragma once

#include "bitspike/bitstream/generators.hpp"

namespace bitspike::detail {

/// Whether the streams that meet at a neuron's first multipliers are far from independent.
bool are_correlated(const Generator& inputs, const Generator& weights, i64 length);

}  // namespace bitspike::detail
