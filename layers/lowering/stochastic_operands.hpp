// The levels and the streams of a stochastic layer's two operands.
#pragma once

#include "bitspike/layers/lowering/quantised.hpp"

namespace bitspike::detail {

/// The comparators' levels, with their sign under split-unipolar coding.
InputLevels lower_input_levels(Lowering& lowering, const Stochastic& design, const Value& input);
ResolvedWeights lower_weight_levels(Lowering& lowering, const Stochastic& design,
                                    const RealConv& layer);

/// The same layer and its reals, scaled so that all channels have the largest of their ranges.
std::pair<RealConv, Value> with_channel_ranges(Lowering& lowering, RealConv layer, Value input);

int rails_of_inputs(const Stochastic& design, const Value& levels);
int with_input_faults(Lowering& lowering, const Stochastic& design, int streams, i64 count);
/// (rows, columns, channels, `rails`, words), with their faults.
int lower_input_streams(Lowering& lowering, const Stochastic& design, const Convolution& shape,
                        const Value& levels, int rails);
/// The same from the network's input, which is (rails, channels, rows, columns, words).
int lower_given_streams(Lowering& lowering, const Stochastic& design, const Convolution& shape,
                        int rails);

/// Makes `Gates::weights`, with their faults.
std::function<Tensor<u64>()> weight_streams(const Stochastic& design, const Convolution& shape,
                                            const ResolvedWeights& weights, int node);

/// Makes `Gates::generated`. Empty if the weights' streams are given, have faults or are loaded
/// late.
std::function<GeneratedWeights()> generated_weights(const Stochastic& design,
                                                    const Convolution& shape,
                                                    const ResolvedWeights& weights, int node);

/// Notes the registers of the operands that have an `Lfsr`.
void resolve_lfsrs(ResolvedLayer& layer, const Stochastic& design, const Convolution& shape);

/// `Gates::bias`. A stream of all ones stands for `range` times the filter's scale.
Tensor<u64> bias_streams(Lowering& lowering, const Stochastic& design, const Tensor<float>& bias,
                         const ResolvedWeights& weights, double range);

}  // namespace bitspike::detail
