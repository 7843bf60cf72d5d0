#pragma once

#include "bitspike/bitstream/generators.hpp"

namespace bitspike::detail {

/// Whether the streams that meet at a neuron's first multipliers are far from independent.
bool are_correlated(const Generator& inputs, const Generator& weights, i64 length);

/// Whether the streams of one operand that meet at an adder are far from independent.
bool is_self_correlated(const Generator& generator, i64 length);

/// The variance of a product's count at the first multiplier, over a grid of operands.
double product_variance(const Generator& inputs, const Generator& weights, i64 length);

}  // namespace bitspike::detail
