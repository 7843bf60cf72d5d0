// The generators of a stochastic layer's two operands, with the seeds that its shape gives them.
#pragma once

#include "bitspike/core/steps/generator_bank.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

Generator input_generator(const Stochastic& design, const Convolution& shape);

GeneratorBank weight_bank(const Stochastic& design, const Convolution& shape,
                          const Tensor<i32>& levels, int node);
/// Under GEO's rule: that of a positive filter and then a negative one.
std::optional<GeneratorBank> bank_by_sign(const Stochastic& design, const Convolution& shape,
                                          int node);

/// From the levels of the layer's inputs to streams on so many `rails`.
Encoder input_encoder(const Stochastic& design, const Convolution& shape, int rails);
/// `Products::generators`. Under GEO's rule they are `by_sign`, as `bank_by_sign` has them.
std::function<Fields()> weight_registers(const Stochastic& design, const Convolution& shape);

/// Notes the registers of the operands that have an `Lfsr`.
void resolve_lfsrs(ResolvedLayer& layer, const Stochastic& design, const Convolution& shape);

}  // namespace bitspike::detail
