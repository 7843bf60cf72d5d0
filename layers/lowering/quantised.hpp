// What `Fixed` and `Stochastic` layers share: levels go in, and integer sums are scaled on the way
// out.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// With their scales, and with levels that are still to come.
ResolvedWeights resolve_weights(const Placement& placement, const Tensor<float>& weights,
                                const WeightRule& rule, const WeightScaling& scaling);

/// What the level `top` stands for in a filter of a layer that has a `weight_grid`.
float own_scale(const Placement& placement, i64 filter, i32 top);

/// Clipped input levels, and the probe that is offered for them.
struct InputLevels {
  Value value;
  Probe probe;
};

/// The usual step, with its tallies reserved.
Quantise make_to_levels(Lowering& lowering, const Value& input);
/// `faults`, if any, are part of the levels, whose words have `least_bits` or more.
InputLevels lower_levels(Lowering& lowering, const Value& input, const Quantise& step,
                         i64 least_bits = 0, const std::optional<Corrupt>& faults = {});

/// The integer sums of a layer.
struct Sums {
  const char* signal;
  Value value;
  i64 largest;  ///< no magnitude is larger; past int32, the sums are int64
  double full;  ///< the sum that the largest input times the largest weight gives
};

/// With the largest shift that keeps sum * multiplier + bias within 2^62.
LevelScale level_scale(const std::vector<double>& units, const Tensor<float>& bias,
                       const LevelRange& next, i64 largest_sum);

/// Turns sums into the next layer's levels, or into reals. `units` and `bias` are by channel.
Value lower_scaling(Lowering& lowering, const Value& sums, i64 largest,
                    const std::vector<double>& units, const Tensor<float>& bias);

/// Returns what one of each filter's stands for.
std::vector<double> offer_sums(Lowering& lowering, const Sums& sums, const Tensor<float>& bias);
/// Offers the sums, and scales them.
Value lower_output(Lowering& lowering, const RealConv& layer, const Sums& sums);

/// Whether the layer is dense and takes spikes of 0 or 1, so that `lower_spike_dense` can build it.
bool packs_spikes(const Lowering& lowering, const Value& input);
int lower_spike_dense(Lowering& lowering, const SpikeDense& step, const Value& input);

Value lower_stochastic(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                       const Value& input, const Shape& output_shape);
Value lower_fixed(Lowering& lowering, const Fixed& design, const RealConv& layer,
                  const Value& input, const Shape& output_shape);

}  // namespace bitspike::detail
