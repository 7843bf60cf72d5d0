// A product of two computed values under each design.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// Refuses a design that no product can have, in a network with or without neurons.
void require_product_design(const Arithmetic& arithmetic, bool has_neurons);

/// Fills in the levels of the two operands: from its grid if one has that, and else from its range.
void place_operands(const std::vector<double>& ranges, Placement& placement);

/// Operands and result are reals in row-major order.
Value lower_matmul(Lowering& lowering, const std::vector<Value>& operands, const Shape& output);

}  // namespace bitspike::detail
