#pragma once

#include "bitspike/core/backend.hpp"

namespace bitspike::detail {

/// As `Backend::prepare`, but synapses may also take several cycles in a step.
std::unique_ptr<Kernel> prepare_kernel(const Backend& backend, const Step& step);

}  // namespace bitspike::detail
