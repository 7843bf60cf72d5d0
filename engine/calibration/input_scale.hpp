#pragma once

#include "bitspike/engine/compile/placement.hpp"
#include "bitspike/engine/run/inputs.hpp"

namespace bitspike::detail {

/// The magnitude of input that the ranges were made for, by a layer that reads it as it is; or 0.
float expected_magnitude(const Network& network, const Build& build);

/// What to tell the user if the inputs are on quite another scale. It reads few of them unless they
/// are, and none that are padding or lie on a GPU.
std::optional<std::string> scale_warning(const Inputs& inputs, float expected,
                                         const std::optional<Tensor<i64>>& durations);

}  // namespace bitspike::detail
