#pragma once

#include "bitspike/engine/calibration/survey.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// The input range under which a layer's expected square error is least, by the model in
/// docs/arithmetic.md. It has seen something other than zeros, and all of it was finite.
float least_error_range(const Sightings& seen, const Placement& placement);

}  // namespace bitspike::detail
