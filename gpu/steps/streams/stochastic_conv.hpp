// The ways to run a `StochasticConv`, of which `prepare` takes the fastest.
#pragma once

#include "bitspike/gpu/steps.hpp"

namespace bitspike::detail::gpu {

/// A table of counts that a layer can have, before it is made.
struct TableOffer {
  double sample_seconds;
  std::function<std::unique_ptr<Kernel>()> make;
};

/// They refer to the arguments.
std::vector<TableOffer> table_offers(const Target& target, const StochasticConv& step);

/// By the product, for which each run encodes the weights again, about `part_bytes` at a time.
std::unique_ptr<Kernel> prepare_in_parts(const Target& target, const StochasticConv& step,
                                         i64 part_bytes);

}  // namespace bitspike::detail::gpu
