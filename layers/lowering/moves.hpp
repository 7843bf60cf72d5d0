// Moves that follow each other are made as one, and not at all where they cancel.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// The result of a step with one operand, which fills nothing in.
int gathered(Lowering& lowering, const Gather& step, int operand);

/// As `Lowering::in_layout`, for a layer that reads it.
Value laid_out(Lowering& lowering, Value value, AxisOrder layout);

}  // namespace bitspike::detail
