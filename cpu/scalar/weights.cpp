#include <algorithm>

#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {

void execute(const LevelWeights& step, const Sample& sample) {
  const auto weights = Tensor<float>::view({step.filters, step.fan_in}, sample.in<float>());
  const std::vector<float> scales = scales_of(weights, step.scaling);
  const Tensor<i32> levels = levels_of(weights, {scales.begin(), scales.end()}, step.rule).levels;
  std::ranges::copy(levels, sample.out<i32>());
  std::ranges::copy(scales, sample.state<float>(LevelWeights::scales));
  const float range = scale_of_range(*sample.in<float>(1), step.range_to_power_of_two ? 1 : 0);
  std::ranges::transform(scales, sample.state<float>(LevelWeights::units), [&](float scale) {
    return canonical(static_cast<float>(unit_of_sum(range, scale, step.full)));
  });
  *sample.state<float>(LevelWeights::range) = range;
  *sample.state<float>(LevelWeights::input_factor) =
      canonical(static_cast<float>(levels_per_unit(step.input_top, range)));
  if (step.places_by_sign.size() == 0) return;
  std::ranges::copy(places_of(levels, step.places_by_sign),
                    sample.state<u32>(LevelWeights::places));
}

}  // namespace bitspike::detail::cpu::scalar
