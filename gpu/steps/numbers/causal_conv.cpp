#include "bitspike/gpu/steps/numbers/causal_conv.h"
#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const CausalConv& step) {
  static const Recipe recipe{embedded_source({"causal_conv.cl"})};
  const Function& function = target.context.function(recipe, "causal_conv");
  const Buffer weights = DeviceQueue(target.context).upload(step.weights);
  return kernel_of(
      streaming_cost(target, 4 * step.channels * (step.taps + 1)),
      [&function, weights, channels = step.channels, kept = step.taps - 1](DeviceQueue& queue,
                                                                           const Batch& batch) {
        const i64 outputs = batch.samples * channels;
        Buffer out = queue.allocate(4 * outputs);
        const Buffer next =
            kept > 0 ? queue.allocate(4 * batch.sequences() * channels * kept) : Buffer{};
        queue.launch(
            function, outputs + next.bytes / 4,
            {batch.operands[0], weights, kept > 0 ? *batch.state : Buffer{}, out, next,
             as_uint(outputs), History{as_uint(batch.steps), as_uint(channels), as_uint(kept)}});
        if (kept > 0) *batch.state = next;
        return out;
      });
}

}  // namespace bitspike::detail::gpu
