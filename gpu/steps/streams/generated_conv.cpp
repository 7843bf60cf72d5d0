// Chooses how a `GateConv` runs, and whether its weights' streams are kept.

#include "bitspike/gpu/steps/streams/gate_conv.hpp"
#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {
namespace {

/// Makes what `GateConv::weights` would, for some filters, from `GateConv::generated`.
class WeightMaker {
 public:
  WeightMaker(const Target& target, DeviceQueue& queue, const GateConv& step,
              const GeneratedWeights& weights)
      : function_(circuit_function(target, "generate_weights")),
        groups_(step.shape.groups),
        words_(words_for(step.length)),
        weights_{as_uint(step.shape.group_channels()),
                 as_uint(step.shape.taps()),
                 as_uint(step.shape.group_filters() / weights.rails),
                 as_uint(weights.rails),
                 as_uint(step.rails()),
                 as_uint(flag(step.inputs == GateConv::Inputs::complemented)),
                 as_uint(weights.generators.count),
                 as_uint(weights.generators.first),
                 as_uint(weights.generators.stride),
                 as_uint(weights.generators.rotation)},
        lines_(target, queue, weights.generators.source, weights.generators.rotation != 0),
        levels_(queue.upload(weights.levels)),
        places_(upload_any(queue, weights.generators.places)),
        passed_(upload_any(queue, weights.passed)) {}

  /// A part has both rails of a filter, or neither.
  Buffer streams(DeviceQueue& queue, FilterPart part) const {
    const i64 filters = part.count / weights_.own_rails;
    const i64 items = groups_ * filters * weights_.taps * weights_.channels * words_;
    Buffer out = queue.allocate(8 * items * weights_.own_rails * weights_.rails);
    const Cycle cycle{as_uint(lines_.period), as_uint(lines_.line_words), 0, 0};
    queue.launch(function_, items,
                 {levels_, out, lines_.generator, lines_.bits, cycle, places_, passed_, weights_,
                  as_uint(part.first / weights_.own_rails), as_uint(filters)});
    return out;
  }

 private:
  const Function& function_;
  i64 groups_, words_;
  WeightBank weights_;
  Lines lines_;
  Buffer levels_, places_, passed_;
};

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
