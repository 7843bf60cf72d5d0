// Every tiling of the convolutions of numbers, whichever a device would choose.

#include <set>

#include "bitspike/gpu/steps/numbers/paths.hpp"
#include "gpu_fixture.hpp"

namespace bitspike::detail::gpu {
namespace {

/// Several partial tiles each way, and several stages.
Convolution awkward_shape(i64 group_channels, i64 groups) {
  return make_convolution(
      {groups * group_channels, 23, 9}, {groups == 1 ? 70 : 68 * groups, group_channels, 3, 2},
      {.stride = {2, 1}, .dilation = {1, 2}, .pads = {1, 0, 2, 3}, .groups = groups});
}

class Tiles : public DeviceTest {
 protected:
  /// A CPU takes seconds to build each program, so it tries only the tilings in `few`.
  template <class Conv>
  static void check_tilings(const Conv& step, const Operand& input, const std::set<int>& few) {
    for (int tiling = 0; tiling < std::ssize(conv_tilings()); ++tiling) {
      if (!target().context.hardware().is_gpu && !few.contains(tiling)) continue;
      SCOPED_TRACE(text("tiling ", tiling, ", groups ", step.shape.groups));
      check(*prepare_conv(target(), step, conv_tilings().subspan(tiling, 1)), step, input, 3);
    }
  }

  void check_reals(i64 group_channels, const std::set<int>& few) {
    for (const i64 groups : {1, 2}) {
      const Convolution shape = awkward_shape(group_channels, groups);
      check_tilings(RealConv{shape, random.reals(kernel_of(shape)), random.reals({shape.filters}),
                             groups == 2},
                    random.reals({3, shape.inputs()}), few);
    }
  }
};

TEST_F(Tiles, GatherRealsInFours) { check_reals(12, {0, 2, 4}); }

TEST_F(Tiles, GatherRealsSingly) { check_reals(13, {1, 3}); }

TEST_F(Tiles, ConvolveWideLevels) {
  const Convolution shape = awkward_shape(12, 2);
  check_tilings(IntConv{shape, random.integers(kernel_of(shape), -32767, 32767), 32767, true},
                random.integers({3, shape.inputs()}, -32767, 32767), {3});
}

TEST_F(Tiles, ConvolveBytesWithZeroPoints) {
  const Convolution shape = awkward_shape(13, 1);
  const IntConv::Int8 int8{
      -77, 20, 5, 12, std::vector(shape.filters, 3), std::vector(shape.filters, -900)};
  check_tilings(
      IntConv{shape, random.integers(kernel_of(shape), -148, 107), 255, false, {}, int8},
      random.tensor<std::int8_t>({3, shape.inputs()}, [&] { return random.between(-128, 127); }),
      {3});
}

TEST_F(Tiles, BytesUseTensorCoresOnEveryTierThatHasThem) {
  for (const Tier& tier : fit_tiers()) {
    EXPECT_EQ(multiplies_bytes({target().context, tier}), tier.name != "portable") << tier.name;
  }
}

}  // namespace
}  // namespace bitspike::detail::gpu
