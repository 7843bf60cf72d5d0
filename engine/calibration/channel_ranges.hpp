// A range for each channel of a layer's input. See docs/arithmetic.md.
#pragma once

#include "bitspike/engine/calibration/calibration.hpp"

namespace bitspike::detail {

/// For the layers that were calibrated, and whose design asks for them or whose channels need them.
/// `build` has its `complete_ranges`.
void add_channel_ranges(const Network& network, const Calibration::Findings& findings,
                        RangeRule rule, Build& build);

}  // namespace bitspike::detail
