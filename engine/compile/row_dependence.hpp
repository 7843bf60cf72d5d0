// Whether a row's result depends on its place, beyond its operands and its state.
#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// Known not to depend on its step. A new kind of step is not.
bool ignores_time(const Step& step);

bool depends_on_sample(const Step& step);

}  // namespace bitspike::detail
