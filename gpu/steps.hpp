// Makes each step ready for a GPU.
#pragma once

#include "bitspike/gpu/steps/streams/product.hpp"

namespace bitspike::detail::gpu {

/// Declares and calls the `prepare` that the step's own file defines.
/// As a hidden symbol, a missing one does not link even into a shared library.
#pragma GCC visibility push(hidden)
template <class Kind>
std::unique_ptr<Kernel> prepare_step(const Target& target, const Kind& step) {
  std::unique_ptr<Kernel> prepare(const Target&, const Kind&);
  return prepare(target, step);
}
#pragma GCC visibility pop

}  // namespace bitspike::detail::gpu
