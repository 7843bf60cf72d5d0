// The image of streams that a layer's adders read, where that is not its input as it stands.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// Where padding must be a stream, or a pool skips computation, the adders read another image.
/// Makes that of `streams`, and returns the convolution on it.
Convolution multiplexed(Lowering& lowering, const Stochastic& design, const Convolution& layer,
                        Value& streams);

}  // namespace bitspike::detail
