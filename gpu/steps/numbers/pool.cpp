#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Pool& step) {
  return plain_kernel(
      target, step, target.context.function("pool"), step.window.taps(), [step](const Call& call) {
        call.launch({call.in, call.out, step.window, flag(step.number == Number::real),
                     flag(step.kind == Pool::Kind::max), flag(step.kind == Pool::Kind::sum),
                     flag(step.kind == Pool::Kind::mean_with_pads)});
      });
}

}  // namespace bitspike::detail::gpu
