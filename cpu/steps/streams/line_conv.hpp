// `GateConv` without a multiplication: each bit of an input picks lines of a table, which
// carry-save adders count. It needs enough taps times filters to fill the bits of a vector.
#pragma once

#include "bitspike/cpu/steps/streams/gate_weights.hpp"

namespace bitspike::detail::cpu {

/// Nothing if lines cannot do the step. `generated` weights have ones on only one of their rails.
std::optional<Cost> line_cost(const Isa& isa, const GateConv& step, bool generated);

std::unique_ptr<Kernel> drive_by_lines(const Isa& isa, const GateConv& step, WeightOrigin origin);

}  // namespace bitspike::detail::cpu
