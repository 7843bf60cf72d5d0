// Runs a kernel that a test has prepared in its own way, and compares it with the scalar back end.
#pragma once

#include "bitspike/gpu/launches.hpp"
#include "step_fixture.hpp"

namespace bitspike::detail::gpu {

/// The tested device, with its portable tier.
class DeviceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (tested_hardware() == nullptr) GTEST_SKIP() << listed(survey().problems);
  }

  static Target target() {
    static auto* const context = new Context(*tested_hardware());
    return {*context, all_tiers().back()};
  }

  /// Those whose instructions the device has, fastest first.
  static const std::vector<Tier>& fit_tiers() {
    static const std::vector<Tier> fit = [] {
      std::vector<Tier> all = all_tiers();
      std::erase_if(all,
                    [](const Tier& tier) { return !tier.why_unfit(*tested_hardware()).empty(); });
      return all;
    }();
    return fit;
  }

  static void check(const Kernel& kernel, const Step& step, const Operand& input, i64 samples) {
    DeviceQueue queue(target().context);
    const Buffer result = kernel.run(queue, {{queue.upload(input.data, input.bytes)}, samples});
    EXPECT_TRUE(same_bits(Tensor<std::uint8_t>::sharing({result.bytes}, queue.download(result)),
                          run_step(cpu::scalar_backend(), step, {input}, samples).bytes));
  }

  Random random{1};
};

}  // namespace bitspike::detail::gpu
