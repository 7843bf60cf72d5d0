// The ways to run a layer whose generators are both shared, whichever a device would choose.

#include "bitspike/gpu/steps/streams/stochastic_conv.hpp"
#include "gpu_fixture.hpp"

namespace bitspike::detail::gpu {
namespace {

class RankPaths : public DeviceTest {
 protected:
  /// Numbers repeat, so ranks are not levels.
  StochasticConv step_of(const Convolution& shape, i64 length, bool is_signed) {
    const auto source = [&] {
      return Source{length, 7,
                    random.tensor<u32>({length}, [&] { return random.between(0, 127); })};
    };
    return {shape, random.integers(kernel_of(shape), -128, 128), source(), source(), is_signed};
  }

  void check_on(const Kernel& kernel, const StochasticConv& step, i64 samples) {
    check(kernel, step,
          random.integers({samples, step.shape.inputs()}, step.signed_inputs ? -128 : 0, 128),
          samples);
  }
};

TEST_F(RankPaths, ProductsOnEveryTierWithTensorCores) {
  if (fit_tiers().size() == 1) GTEST_SKIP() << "the device has no tensor cores";
  const Convolution image =
      make_convolution({24, 9, 8}, {70, 12, 3, 2},
                       {.stride = {2, 1}, .dilation = {1, 2}, .pads = {1, 0, 2, 3}, .groups = 2});
  const std::tuple<Convolution, i64, bool, i64> cases[] = {
      {make_dense(1, 1), 1, true, 1},
      {make_dense(1001, 133), 256, true, 3},
      {make_dense(20, 130), 256, false, 1030},
      {image, 130, false, 7},
      {image, 1000, true, 1},
      {make_convolution({3, 17, 17}, {17, 3, 7, 7}, {.stride = 2, .pads = 3}), 100, true, 4}};
  for (const Tier& tier : fit_tiers()) {
    const Target on{target().context, tier};
    EXPECT_EQ(multiplies_ranks(on), tier.has_tensor_cores()) << tier.name;
    if (!tier.has_tensor_cores()) continue;
    for (const auto& [shape, length, is_signed, samples] : cases) {
      SCOPED_TRACE(text(tier.name, ", fan-in ", shape.fan_in(), ", length ", length));
      const StochasticConv step = step_of(shape, length, is_signed);
      check_on(*prepare_rank_product(on, step), step, samples);
    }
  }
}

TEST_F(RankPaths, DepthwiseLayersAtEveryLength) {
  const Convolution shape =
      make_convolution({12, 7, 6}, {12, 1, 3, 2}, {.stride = {2, 1}, .pads = 1, .groups = 12});
  const Target on = target();
  for (const i64 length : awkward_lengths) {
    const StochasticConv step = step_of(shape, length, true);
    check_on(*depthwise_offer(on, step).value().make(), step, 3);
  }
}

}  // namespace
}  // namespace bitspike::detail::gpu
