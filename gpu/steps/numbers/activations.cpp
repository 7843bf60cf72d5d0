#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Activation& step) {
  return plain_kernel(target, step, target.context.function("activation"), 1,
                      [step](const Call& call) {
                        call.launch({call.in, call.out, step.kind, step.first, step.second});
                      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Softmax& step) {
  return plain_kernel(target, step, target.context.function("softmax"), 3,
                      [step](const Call& call) {
                        call.launch(call.batch.samples * step.outer * step.inner,
                                    {call.in, call.out, static_cast<u32>(step.length),
                                     static_cast<u32>(step.inner), flag(step.log)});
                      });
}

}  // namespace bitspike::detail::gpu
