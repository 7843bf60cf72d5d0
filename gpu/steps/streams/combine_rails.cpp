#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const CombineRails& step) {
  const Buffer offsets = DeviceQueue(target.context).upload(step.offsets);
  return plain_kernel(target, step, circuit_function(target, "combine_rails"), step.rails,
                      [=](const Call& call) {
                        call.launch({call.in, call.out, call.batch.tallies, offsets,
                                     as_uint(step.offsets.size()), as_uint(step.filters),
                                     step.rails, step.factor, step.most, step.tally.value_or(-1)});
                      });
}

}  // namespace bitspike::detail::gpu
