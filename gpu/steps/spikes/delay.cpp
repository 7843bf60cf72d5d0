#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Delay& step) {
  const Function& function = spike_function(target.context, "delay");
  const Buffer ages = DeviceQueue(target.context).upload(step.steps);
  const i64 longest = step.longest, size = step.steps.size();
  return plain_kernel(target, step, function, 2, [=, real = flag(step.real)](const Call& call) {
    const Batch& batch = call.batch;
    const Buffer next = call.queue.allocate(batch.sequences() * longest * ages.bytes);
    call.launch(batch.sequences() * ceil_div(batch.steps + longest, delayed_rows) * size,
                {call.in, ages, *batch.state, call.out, next, as_uint(size), as_uint(batch.steps),
                 as_uint(longest), real});
    *batch.state = next;
  });
}

}  // namespace bitspike::detail::gpu
