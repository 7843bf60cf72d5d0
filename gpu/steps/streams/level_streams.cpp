#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const LoadLevels& step) {
  DeviceQueue queue(target.context);
  const Generate& made = step.made;
  const i64 period = made.source.sequence.size();
  return plain_kernel(
      target, step, circuit_function(target, "load_levels"), 4,
      [=, numbers = queue.upload(made.source.sequence), starts = upload_any(queue, made.starts),
       rotations = upload_any(queue, made.rotations),
       missing = queue.upload(step.missing)](const Call& call) {
        const Cycle cycle{as_uint(period), 0, as_uint(made.advance),
                          as_uint(call.batch.first_sample % period * made.advance % period)};
        call.launch(call.out.bytes / 8,
                    {call.in, call.batch.operands[1], call.out, numbers, generator_of(made.source),
                     cycle, starts, rotations, missing, as_uint(missing.bytes / 4),
                     as_uint(made.streams), as_uint(made.rails), as_uint(call.batch.steps)});
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const SelectBits& step) {
  return plain_kernel(
      target, step, circuit_function(target, "select_bits"), 1, [step](const Call& call) {
        call.launch(call.out.bytes / 8, {call.in, call.out, as_uint(step.length), step.bits,
                                         as_uint(step.rails), flag(step.is_offset)});
      });
}

}  // namespace bitspike::detail::gpu
