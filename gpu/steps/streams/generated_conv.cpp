// Chooses how a `GateConv` runs, and whether its weights' streams are kept.

#include "bitspike/gpu/steps/streams/gate_conv.hpp"
#include "bitspike/gpu/steps/streams/weight_maker.hpp"

namespace bitspike::detail::gpu {
namespace {

bool takes_product(const Target& target, const GateConv& step, const Tensor<u64>& weights) {
  return is_plain_count(step, weights) &&
         plain_count_cost(target, step).sample_seconds < gates_cost(target, step).sample_seconds;
}

std::unique_ptr<Kernel> prepare_with(const Target& target, DeviceQueue& queue, const GateConv& step,
                                     const Buffer& weights, bool by_product) {
  if (by_product) return prepare_plain_count(target, queue, step, weights);
  // A CPU takes seconds to build each program.
  return prepare_gates(target, queue, step, weights, target.context.hardware().is_gpu);
}

/// Of a generated weight's rails only one has ones, so there are no streams to look at.
bool generated_takes_product(const Target& target, const GateConv& step) {
  return takes_product(target, step, {});
}

}  // namespace

std::unique_ptr<Kernel> prepare_in_parts(const Target& target, const GateConv& step,
                                         i64 part_bytes) {
  DeviceQueue own(target.context);
  const WeightMaker maker(target, own, step, step.generated());
  const bool by_product = generated_takes_product(target, step);
  Cost cost = by_product ? plain_count_cost(target, step) : gates_cost(target, step);
  // They are written, laid out and read.
  cost.weight_bytes = 3 * stream_bytes(step);
  const i64 filters = filters_in_part(step.shape, stream_bytes(step), part_bytes);
  return kernel_of(cost, [=](DeviceQueue& queue, const Batch& batch) {
    return run_parts(queue, step.shape, batch.samples, 4 * (step.per_cycle ? step.length : 1),
                     filters, 1, [&](FilterPart part) {
                       return prepare_with(target, queue, part.of(step), maker.streams(queue, part),
                                           by_product)
                           ->run(queue, batch);
                     });
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const GateConv& step) {
  Context& context = target.context;
  if (!step.generated) {
    const Tensor<u64> weights = step.weights();
    DeviceQueue queue(context);
    return prepare_with(target, queue, step, queue.upload(weights),
                        takes_product(target, step, weights));
  }
  const Hardware& hardware = context.hardware();
  const i64 ceiling = std::min({hardware.memory_bytes / 16, hardware.max_buffer_bytes / 2,
                                hardware.is_gpu ? i64{8} << 30 : 256 << 20});
  auto kept = context.budget().keep(stream_bytes(step), ceiling, [&] {
    DeviceQueue queue(context);
    const WeightMaker maker(target, queue, step, step.generated());
    return prepare_with(target, queue, step, maker.streams(queue, FilterPart::all(step.shape)),
                        generated_takes_product(target, step));
  });
  return kept ? std::move(kept) : prepare_in_parts(target, step, context.lane_bytes() / 4);
}

}  // namespace bitspike::detail::gpu
