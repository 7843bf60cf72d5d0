#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const PlasticDense& step) {
  const Function& function = spike_function(target.context, "plastic_dense");
  const Buffer bias = DeviceQueue(target.context).upload(step.bias);
  return kernel_of(
      streaming_cost(target, 4 * step.inputs * step.outputs),
      [&function, bias, inputs = step.inputs, outputs = step.outputs](DeviceQueue& queue,
                                                                      const Batch& batch) {
        Buffer out = queue.allocate(4 * batch.samples * outputs);
        queue.launch_groups(
            function, batch.samples * ceil_div(outputs, plastic_outputs), plastic_threads,
            {batch.operands[0], batch.operands[1], bias, out, as_uint(inputs), as_uint(outputs)});
        return out;
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const StdpUpdate& step) {
  const Function& function = spike_function(target.context, "stdp");
  return kernel_of(streaming_cost(target, 8 * step.inputs * step.outputs),
                   [&function, step](DeviceQueue& queue, const Batch& batch) {
                     Buffer* state = batch.state;
                     const Buffer pre = queue.allocate(4 * step.inputs);
                     const Buffer post = queue.allocate(4 * step.outputs);
                     Buffer out = queue.allocate(post.bytes);
                     queue.launch(function, step.inputs * step.outputs,
                                  {batch.operands[0], batch.operands[1], state[StdpUpdate::weights],
                                   state[StdpUpdate::pre_trace], state[StdpUpdate::post_trace], pre,
                                   post, out, as_uint(step.outputs), step.rule});
                     state[StdpUpdate::pre_trace] = pre;
                     state[StdpUpdate::post_trace] = post;
                     return out;
                   });
}

}  // namespace bitspike::detail::gpu
