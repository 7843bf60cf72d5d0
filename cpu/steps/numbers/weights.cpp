#include "bitspike/cpu/steps.hpp"

namespace bitspike::detail::cpu {

/// The scalar kernel shares the filters among the threads already.
std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const LevelWeights& step) {
  return scalar_backend().prepare(step);
}

}  // namespace bitspike::detail::cpu
