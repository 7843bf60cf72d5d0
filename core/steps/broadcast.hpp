#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// By NumPy's rule. Refuses shapes that do not broadcast.
Shape broadcast_shape(const Shape& a, const Shape& b);

/// For operands of these shapes, neither of them empty.
Elementwise make_elementwise(Operator op, const Shape& a, const Shape& b);

}  // namespace bitspike::detail
