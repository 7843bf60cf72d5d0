#include "bitspike/gpu/steps/numbers/quantise.hpp"

namespace bitspike::detail::gpu {
namespace {

Rescaling rescaling_of(const Rescale& step) {
  const Window& pool = step.pool;
  const Activation activation = step.activation.value_or(Activation{});
  return {pool,
          flag(pool.taps() > 1 || pool.rows.stride > 1 || pool.columns.stride > 1),
          flag(step.wide),
          flag(step.relu),
          flag(step.activation.has_value()),
          flag(step.quantise.has_value()),
          activation.kind,
          activation.first,
          activation.second,
          quantising_of(step.quantise.value_or(Quantise{0, {}, step.clip.value_or(no_clip)}))};
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Rescale& step) {
  DeviceQueue queue(target.context);
  const Rescaling how = rescaling_of(step);
  const i64 items = step.pool.output_pixels() * ceil_div(step.pool.channels, 4);
  const auto with = [&](const char* name, const auto&... constants) {
    return plain_kernel(target, step, target.context.function(name), step.pool.taps(),
                        [=](const Call& call) {
                          call.launch(call.batch.samples * items,
                                      {call.in, call.out, call.batch.tallies, how, constants...});
                        });
  };
  if (const auto* to = std::get_if<RealScale>(&step.scale)) {
    return with("rescale_to_reals",
                to->resident_scale.handle ? to->resident_scale : queue.upload(to->scale),
                to->resident_bias.handle ? to->resident_bias : queue.upload(to->bias));
  }
  const auto& to = std::get<LevelScale>(step.scale);
  return with("rescale_to_levels", queue.upload(to.multiplier), queue.upload(to.bias),
              queue.upload(to.shift));
}

}  // namespace bitspike::detail::gpu
