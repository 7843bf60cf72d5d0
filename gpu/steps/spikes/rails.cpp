// The small steps on the rails between streaming layers.

#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {
namespace {

/// One for each block of each element.
i64 items_of(const Rails& rails, const Batch& batch) {
  return batch.sequences() * Rails::blocks(batch.steps) * rails.elements;
}

Buffer allocate_rails(DeviceQueue& queue, const Rails& rails, const Batch& batch) {
  return queue.allocate(rails.bytes(batch.sequences(), batch.steps));
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const PackRails& step) {
  const Function& function = spike_function(target.context, "pack_rails");
  const Rails rails = step.rails;
  return kernel_of(streaming_cost(target, 4 * rails.elements),
                   [&function, rails](DeviceQueue& queue, const Batch& batch) {
                     Buffer out = allocate_rails(queue, rails, batch);
                     queue.launch(function, items_of(rails, batch),
                                  {batch.operands[0], out, rail_batch(rails, batch)});
                     return out;
                   });
}

std::unique_ptr<Kernel> prepare(const Target& target, const UnpackRails& step) {
  const Function& function = spike_function(target.context, "unpack_rails");
  return plain_kernel(target, step, function, 0, [rails = step.rails](const Call& call) {
    call.launch(items_of(rails, call.batch), {call.in, call.out, rail_batch(rails, call.batch)});
  });
}

std::unique_ptr<Kernel> prepare_rails(const Target& target, const StreamBits& step) {
  const Function& function = spike_function(target.context, "stream_rails");
  DeviceQueue uploads(target.context);
  const Encoder encoder(target.context, uploads, step.source);
  const Rails rails = step.rails.value();
  return kernel_of(streaming_cost(target, rails.elements),
                   [=, &function](DeviceQueue& queue, const Batch& batch) {
                     Buffer out = allocate_rails(queue, rails, batch);
                     const i64 length = step.source.length;
                     const Streaming from{as_uint(step.pixels),
                                          as_uint(step.channels),
                                          1,
                                          as_uint(batch.first_sample),
                                          as_uint(batch.first_step / length),
                                          as_uint(batch.first_step % length),
                                          as_uint(batch.steps),
                                          0};
                     queue.launch(function, items_of(rails, batch),
                                  {batch.operands[0], out, rail_batch(rails, batch),
                                   encoder.generator, encoder.numbers, from});
                     return out;
                   });
}

std::unique_ptr<Kernel> prepare(const Target& target, const RunningMaximum& step) {
  const Function& count = spike_function(target.context, "count_rails");
  const Function& maximum = spike_function(target.context, "running_maximum");
  const Rails from = step.input_rails(), to = step.made_rails();
  Cost cost = streaming_cost(target, from.step_bytes() + to.elements * step.window.taps());
  cost.sample_bytes = from.step_bytes();
  return kernel_of(cost, [=, &count, &maximum](DeviceQueue& queue, const Batch& batch) {
    const Buffer& in = batch.operands[0];
    const Buffer counts = queue.allocate(4 * items_of(from, batch));
    const Buffer next = queue.allocate(batch.state->bytes);
    queue.launch(count, next.bytes / 4, {in, *batch.state, counts, next, rail_batch(from, batch)});
    *batch.state = next;
    Buffer out = allocate_rails(queue, to, batch);
    queue.launch(maximum, items_of(to, batch),
                 {in, counts, out, rail_batch(from, batch), rail_batch(to, batch), step.window});
    return out;
  });
}

}  // namespace bitspike::detail::gpu
