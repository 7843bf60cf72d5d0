// A device's paths for long streams and for many weights.

#include "bitspike/gpu/steps/streams/gate_conv.hpp"
#include "bitspike/gpu/steps/streams/stochastic_conv.hpp"
#include "gpu_fixture.hpp"
#include "long_and_large.hpp"

namespace bitspike::detail::gpu {
namespace {

class DeviceGrowth : public DeviceTest {
 protected:
  static void compare(const Kernel& kernel, const Operand& inputs, i64 samples,
                      const Outcome& expected) {
    DeviceQueue queue(target().context);
    expect_same(run_kernel(kernel, queue, {inputs}, samples, {}), expected);
  }

  static std::vector<Target> targets() {
    std::vector<Target> fit;
    for (const Tier& tier : all_tiers()) {
      if (tier.why_unfit(target().context.hardware()).empty())
        fit.push_back({target().context, tier});
    }
    return fit;
  }
};

TEST_F(DeviceGrowth, EveryTableAndTheProductInPartsGiveTheCounts) {
  const Target portable = target();
  for_each_long_layer(random, [&](StochasticConv step, const Operand& inputs, i64 samples) {
    const Outcome expected = run_step(cpu::scalar_backend(), step, {inputs}, samples);
    const std::vector<Offer> offers = table_offers(portable, step);
    const bool whole_table_fits = step.input_source.length * step.weights.size() < 1 << 26 &&
                                  step.input_source.length < 32'768;
    EXPECT_EQ(offers.size(), whole_table_fits ? 2U : 1U);
    for (const Offer& offer : offers) compare(*offer.make(), inputs, samples, expected);
    for (const Target& each : targets()) {
      SCOPED_TRACE(each.tier.name);
      compare(*prepare_in_parts(each, step, 1), inputs, samples, expected);
    }
  });
}

TEST_F(DeviceGrowth, PartsKeepTheNumbersOfTheirPhiloxStreams) {
  const Convolution shape = make_convolution({6, 3, 4}, {74, 3, 3, 2}, {.pads = 1, .groups = 2});
  const StochasticConv step{
      shape, random.integers(kernel_of(shape), -256, 256), {70, 8, {}, 1, 2}, {70, 8, {}, 3, 4}};
  const Operand inputs = random.integers({2, shape.inputs()}, -256, 256);
  compare(*prepare_in_parts(target(), step, 1), inputs, 2,
          run_step(cpu::scalar_backend(), step, {inputs}, 2));
}

TEST_F(DeviceGrowth, GeneratedWeightsWholeAndInParts) {
  for_each_generated_layer(random, [&](const GateConv& step, const Operand& inputs, i64 samples,
                                       const Outcome& expected) {
    for (const Target& each : targets()) {
      SCOPED_TRACE(each.tier.name);
      compare(*prepare_step(each, step), inputs, samples, expected);
      compare(*prepare_in_parts(each, step, 1), inputs, samples, expected);
    }
  });
}

}  // namespace
}  // namespace bitspike::detail::gpu
