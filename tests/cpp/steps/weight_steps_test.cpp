// Weights that become levels on a device.

#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

TEST_P(Steps, LevelWeights) {
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const WeightRule rule{pick({1, 127, 1 << 24}), -200,      pick({63, 1 << 24}),
                          pick({0, 32}),           trial % 4, pick({0, 1}),
                          pick({0, 0, 128})};
    LevelWeights step{pick({1, 5, 70}), pick({1, 65, 4100}), rule, {trial % 3 > 0, coin(), coin()}};
    if (coin()) {
      step.places_by_sign =
          random.tensor<u32>({2, step.fan_in}, [&] { return random.between(0, 99); });
    }
    step.range_to_power_of_two = coin();
    step.input_top = pick({127, 256});
    step.full = 64.0 / pick({1, 7});
    std::vector<Operand> slots;
    for (const i64 bytes : step.state_bytes()) slots.emplace_back(random.reals({bytes / 4}));
    check(step, {wild_reals({step.filters, step.fan_in}, 3000), wild_reals({1}, 3)}, 1,
          {1, slots, 0});
  }
}

}  // namespace
}  // namespace bitspike::detail
