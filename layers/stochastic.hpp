#pragma once

#include "bitspike/layers/lowering.hpp"

namespace bitspike::detail {

/// Builds `layer` from streams: inputs -> levels -> counts -> the next levels, or reals.
Value lower_stochastic(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                       const Value& input, const Shape& output_shape);

}  // namespace bitspike::detail
