// The generators of a stochastic layer whose design leaves them open.
#pragma once

#include "bitspike/layers/design/design.hpp"

namespace bitspike::detail {

/// A layer's place in a network that spikes or streams.
struct CyclePlace {
  i64 earlier = 0;           ///< the dense and convolution layers before it
  bool encodes = true;       ///< false if it is given spikes or streams
  bool needs_noise = false;  ///< whether a machine reads its counts, which walks by their noise
};

/// With generators that suit its adder in place of `Automatic`, but no XOR constants yet.
Stochastic with_generators(const Stochastic& given, const CyclePlace& place = {});

/// The same with their constants, which take time in proportion to the length.
Stochastic with_unbiased_generators(const Stochastic& design, const CyclePlace& place = {});

}  // namespace bitspike::detail
