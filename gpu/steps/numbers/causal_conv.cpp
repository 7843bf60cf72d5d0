#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/numbers/arguments.h"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const CausalConv& step) {
  static const Recipe recipe{embedded_source({"causal_conv.cl"})};
  const Function& function = target.context.function(recipe, "causal_conv");
  const Buffer weights = DeviceQueue(target.context).upload(step.weights);
  const i64 channels = step.channels, kept = step.taps - 1;
  return plain_kernel(target, step, function, step.taps, [=](const Call& call) {
    const Batch& batch = call.batch;
    const i64 outputs = batch.samples * channels;
    const Buffer next =
        kept > 0 ? call.queue.allocate(4 * batch.sequences() * channels * kept) : Buffer{};
    call.launch(
        outputs + next.bytes / 4,
        {call.in, weights, kept > 0 ? *batch.state : Buffer{}, call.out, next, as_uint(outputs),
         History{as_uint(batch.steps), as_uint(channels), as_uint(kept)}});
    if (kept > 0) *batch.state = next;
  });
}

}  // namespace bitspike::detail::gpu
