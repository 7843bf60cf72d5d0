// One driver for each step. It divides the work, and leaves the inner loops to an `Isa`.
#pragma once

#include "bitspike/core/backend.hpp"
#include "bitspike/cpu/backends.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// Declares and calls the `drive` that the step's own file defines.
/// As a hidden symbol, a missing one does not link even into a shared library.
#pragma GCC visibility push(hidden)
template <class Kind>
std::unique_ptr<Kernel> drive_step(const Isa& isa, const Kind& step) {
  std::unique_ptr<Kernel> drive(const Isa&, const Kind&);
  return drive(isa, step);
}
#pragma GCC visibility pop

}  // namespace bitspike::detail::cpu
