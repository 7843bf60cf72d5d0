// The streams of a stochastic layer's two operands, and of its bias.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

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

/// The top one stands for `range` times the filter's scale.
Tensor<i32> bias_levels(Lowering& lowering, const Stochastic& design, const Tensor<float>& bias,
                        const ResolvedWeights& weights, double range);
/// `Gates::bias`.
Tensor<u64> bias_streams(const Stochastic& design, const Tensor<i32>& levels, int node);

}  // namespace bitspike::detail
