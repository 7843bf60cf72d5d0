#include "bitspike/gpu/steps/streams/weight_maker.hpp"

namespace bitspike::detail::gpu {

WeightMaker::WeightMaker(const Target& target, DeviceQueue& queue, const GateConv& step,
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

Buffer WeightMaker::streams(DeviceQueue& queue, FilterPart part) const {
  const i64 filters = part.count / weights_.own_rails;
  const i64 items = groups_ * filters * weights_.taps * weights_.channels * words_;
  Buffer out = queue.allocate(8 * items * weights_.own_rails * weights_.rails);
  const Cycle cycle{as_uint(lines_.period), as_uint(lines_.line_words), 0, 0};
  queue.launch(function_, items,
               {levels_, out, lines_.generator, lines_.bits, cycle, places_, passed_, weights_,
                as_uint(part.first / weights_.own_rails), as_uint(filters)});
  return out;
}

}  // namespace bitspike::detail::gpu
