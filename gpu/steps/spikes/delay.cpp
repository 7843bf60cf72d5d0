#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Delay& step) {
  const Function& function = spike_function(target.context, "delay");
  const Buffer ages = DeviceQueue(target.context).upload(step.steps);
  return kernel_of(streaming_cost(target, 3 * ages.bytes), [&function, ages, longest = step.longest,
                                                            real = step.real ? 1 : 0](
                                                               DeviceQueue& queue,
                                                               const Batch& batch) {
    Buffer out = queue.allocate(batch.samples * ages.bytes);
    const Buffer next = queue.allocate(batch.sequences() * longest * ages.bytes);
    queue.launch(function,
                 batch.sequences() * ceil_div(batch.steps + longest, delayed_rows) * ages.bytes / 4,
                 {batch.operands[0], ages, *batch.state, out, next, as_uint(ages.bytes / 4),
                  as_uint(batch.steps), as_uint(longest), real});
    *batch.state = next;
    return out;
  });
}

}  // namespace bitspike::detail::gpu
