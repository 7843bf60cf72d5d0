#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const PlasticDense& step) {
  const Function& function = spike_function(target.context, "plastic_dense");
  const Buffer bias = DeviceQueue(target.context).upload(step.bias);
  const u32 inputs = as_uint(step.inputs), outputs = as_uint(step.outputs);
  return plain_kernel(target, step, function, inputs - 1, [=](const Call& call) {
    call.queue.launch_groups(call.function, call.batch.samples * ceil_div(outputs, plastic_outputs),
                             plastic_threads,
                             {call.in, call.batch.operands[1], bias, call.out, inputs, outputs});
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const StdpUpdate& step) {
  const Function& function = spike_function(target.context, "stdp");
  return plain_kernel(target, step, function, 2 * step.inputs - 1, [step](const Call& call) {
    Buffer* state = call.batch.state;
    const Buffer pre = call.queue.allocate(4 * step.inputs);
    const Buffer post = call.queue.allocate(4 * step.outputs);
    call.launch(
        step.inputs * step.outputs,
        {call.in, call.batch.operands[1], state[StdpUpdate::weights], state[StdpUpdate::pre_trace],
         state[StdpUpdate::post_trace], pre, post, call.out, as_uint(step.outputs), step.rule});
    state[StdpUpdate::pre_trace] = pre;
    state[StdpUpdate::post_trace] = post;
  });
}

}  // namespace bitspike::detail::gpu
