// Pooling, and the scaling of sums, which may pool them first.

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Pool& step) {
  return plain_kernel(
      target, step, target.context.function("pool"), step.window.taps(), [step](const Call& call) {
        call.launch({call.in, call.out, step.window, flag(step.number == Number::real),
                     flag(step.kind == Pool::Kind::max), flag(step.kind == Pool::Kind::sum),
                     flag(step.kind == Pool::Kind::mean_with_pads)});
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Rescale& step) {
  DeviceQueue queue(target.context);
  const Window pool = step.pool;
  const i32 relu = flag(step.relu);
  const i32 wide = flag(step.wide);
  if (const auto* to = std::get_if<RealScale>(&step.scale)) {
    const Buffer scale = to->resident_scale.handle ? to->resident_scale : queue.upload(to->scale);
    const Buffer bias = to->resident_bias.handle ? to->resident_bias : queue.upload(to->bias);
    return plain_kernel(target, step, target.context.function("rescale_to_reals"), pool.taps(),
                        [=](const Call& call) {
                          call.launch({call.in, call.out, pool, scale, bias, relu, wide});
                        });
  }
  const auto& to = std::get<LevelScale>(step.scale);
  const Buffer multiplier = queue.upload(to.multiplier);
  const Buffer bias = queue.upload(to.bias);
  const Buffer shift = queue.upload(to.shift);
  const Clip clip = step.clip.value_or(no_clip);
  return plain_kernel(target, step, target.context.function("rescale_to_levels"), pool.taps(),
                      [=](const Call& call) {
                        call.launch({call.in, call.out, call.batch.tallies, pool, multiplier, bias,
                                     shift, relu, clip, wide});
                      });
}

}  // namespace bitspike::detail::gpu
