// A state as one program holds it.
#pragma once

#include "bitspike/engine/state.hpp"
#include "bitspike/layers/program.hpp"

namespace bitspike::detail {

/// The array before the first step.
AnyTensor initial_rows(const StateSite& site, i64 sequences);
State initial_state(const Program& program, i64 sequences, i64 step);

}  // namespace bitspike::detail
