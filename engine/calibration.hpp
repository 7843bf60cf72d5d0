#pragma once

#include "bitspike/engine/executor.hpp"
#include "bitspike/engine/lower.hpp"

namespace bitspike::detail {

/// `given`, and for each other layer that needs one the largest magnitude that it sees under
/// `Float` on `calibration`.
Ranges complete_ranges(const Network& network, const Design& design, Ranges given,
                       const std::optional<Tensor<float>>& calibration, const Device& device,
                       const Progress& progress);

}  // namespace bitspike::detail
