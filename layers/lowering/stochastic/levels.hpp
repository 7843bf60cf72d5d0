// From a stochastic layer's two operands to the levels of their comparators.
#pragma once

#include "bitspike/layers/lowering/quantised.hpp"

namespace bitspike::detail {

/// The comparators' levels, with their sign under split-unipolar coding.
InputLevels lower_input_levels(Lowering& lowering, const Stochastic& design, const Value& input);
ResolvedWeights lower_weight_levels(Lowering& lowering, const Stochastic& design,
                                    const RealConv& layer);

/// The same layer and its reals, scaled so that all channels have the largest of their ranges.
std::pair<RealConv, Value> with_channel_ranges(Lowering& lowering, RealConv layer, Value input);

/// The levels of each filter's values over its scale. Warns of those beyond it.
Tensor<i32> checked_levels(const char* what, Lowering& lowering, const Stochastic& design,
                           const Tensor<float>& values, const std::vector<double>& scales);

}  // namespace bitspike::detail
