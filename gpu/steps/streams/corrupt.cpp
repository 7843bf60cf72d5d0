#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Corrupt& step) {
  DeviceQueue queue(target.context);
  const Buffer low = queue.upload(step.stuck_low);
  const Buffer high = queue.upload(step.stuck_high);
  return plain_kernel(
      target, step, circuit_function(target, "corrupt"), step.flip_level == 0 ? 1 : philox_reads,
      [=](const Call& call) {
        call.launch({call.in, call.out, generator_of(step.source), step.flip_level, low, high,
                     as_uint(step.stuck_low.size()), flag(step.words), numbering_of(call.batch)});
      });
}

}  // namespace bitspike::detail::gpu
