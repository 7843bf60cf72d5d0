// What a chip's integers changed of a layer of neurons and its synapses, in words.
#pragma once

#include "bitspike/layers/lowering/chip_likeness.hpp"

namespace bitspike::detail {

/// `neurons` and the synapses have been placed.
void report_misfits(const ChipLayer& layer, const std::optional<OwnUnit>& own, Placement& neurons);

}  // namespace bitspike::detail
