#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {
namespace {

/// (rows, width) of reals -> the bits of each row's largest magnitude.
Buffer largest_of_rows(DeviceQueue& queue, const Function& function, Buffer values, i64 rows,
                       i64 width) {
  constexpr i64 run = 64;
  do {
    const i64 parts = ceil_div(width, run);
    Buffer largest = queue.allocate(4 * rows * parts);
    queue.launch(function, rows * parts, {values, largest, as_uint(width), as_uint(parts)});
    values = std::move(largest);
    width = parts;
  } while (width > 1);
  return values;
}

}  // namespace

/// Throws `DeviceError` without float64.
std::unique_ptr<Kernel> prepare(const Target& target, const LevelWeights& step) {
  static const Recipe recipe{embedded_source({"weights.cl"})};
  const Function& find_largest = target.context.function(recipe, "largest_magnitudes");
  const Function& scale = target.context.function(recipe, "scale_filters");
  const Function& level = target.context.function(recipe, "level_weights");
  const Buffer by_sign = step.places_by_sign.size() > 0
                             ? DeviceQueue(target.context).upload(step.places_by_sign)
                             : Buffer{};
  const auto launches = [=, &find_largest, &scale, &level](DeviceQueue& queue, const Batch& batch) {
    Buffer* made = batch.state;
    for (const i64 bytes : step.state_bytes())
      *made++ = bytes > 0 ? queue.allocate(bytes) : Buffer{};
    made = batch.state;
    const auto& [is_scaled, by_filter, to_power_of_two] = step.scaling;
    const i64 count = step.filters * step.fan_in, rows = by_filter ? step.filters : 1;
    const Buffer& weights = batch.operands[0];
    const Buffer largest = largest_of_rows(queue, find_largest, weights, rows, count / rows);
    queue.launch(scale, step.filters,
                 {largest, batch.operands[1], made[LevelWeights::scales], made[LevelWeights::units],
                  made[LevelWeights::range], made[LevelWeights::input_factor], flag(by_filter),
                  flag(is_scaled), flag(to_power_of_two), flag(step.range_to_power_of_two),
                  step.input_top, step.full});
    Buffer levels = queue.allocate(4 * count);
    queue.launch(level, count,
                 {weights, made[LevelWeights::scales], levels, by_sign, made[LevelWeights::places],
                  as_uint(step.fan_in), step.rule});
    return levels;
  };
  return kernel_of(streaming_cost(target, 3 * step.output_bytes()), launches);
}

}  // namespace bitspike::detail::gpu
