#include "bitspike/gpu/steps/numbers/quantise.hpp"

namespace bitspike::detail::gpu {

Quantising quantising_of(const Quantise& step) {
  return {flag(step.scale.has_value()),
          step.scale.value_or(0),
          step.rounding,
          flag(step.by_magnitude),
          step.offset,
          step.clip};
}

std::unique_ptr<Kernel> prepare(const Target& target, const Quantise& step) {
  return plain_kernel(
      target, step, target.context.function("quantise"), 1, [step](const Call& call) {
        const i64 size = call.out.bytes / 4;
        call.launch(ceil_div(size, 4),
                    {call.in, call.out, call.batch.tallies, as_uint(size), quantising_of(step)});
      });
}

}  // namespace bitspike::detail::gpu
