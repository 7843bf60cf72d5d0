// What the GPU back end adds to the steps: names, self-tests, memory, threads and forks.

#include <thread>

#include "bitspike/gpu/self_test.hpp"
#include "support.hpp"

namespace bitspike::detail::gpu {
namespace {

template <class Error, class Action>
testing::AssertionResult refuses(const Action& action, const std::string& words) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string(error.what()).find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it said: " << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

class GpuBackend : public testing::Test {
 protected:
  void SetUp() override {
    if (tested_hardware() == nullptr) GTEST_SKIP() << listed(survey().problems);
  }

  static const Backend& first() { return backend(tested_hardware()->name); }
  static std::vector<const Backend*> first_tiers() { return tiers(*tested_hardware()); }

  Random random{3};
};

TEST_F(GpuBackend, EveryTierThatTheHardwareHasPassesAndCanBeNamed) {
  std::vector<const Backend*> named;
  for (const Tier& tier : all_tiers()) {
    const std::string name = text(tested_hardware()->name, ":", tier.name);
    const std::string why = tier.why_unfit(*tested_hardware());
    if (why.empty()) {
      named.push_back(&backend(name));
      EXPECT_EQ(named.back()->name(), named.size() == 1 ? tested_hardware()->name : name);
      EXPECT_EQ(named.back()->memory_space(), first().memory_space());
    } else {
      EXPECT_TRUE(refuses<ArgumentError>([&] { backend(name); }, why));
      EXPECT_NE(first().description().find(why), std::string::npos);
    }
  }
  EXPECT_EQ(named, first_tiers());
  EXPECT_EQ(named.front(), &first());
}

TEST_F(GpuBackend, AWrongNameGetsTheRightOnes) {
  const std::string name = tested_hardware()->name;
  EXPECT_TRUE(refuses<ArgumentError>([] { backend("opencl:99"); }, name));
  EXPECT_TRUE(refuses<ArgumentError>([&] { backend(name + ":"); }, "tiers are wgmma, mma"));
}

TEST_F(GpuBackend, TheSelfTestCatchesAWrongProduct) {
  Context context(*tested_hardware());
  Tier wrong = all_tiers().back();
  wrong.source = "#undef popcount\n#define popcount(x) ((x) & 1)\n" + wrong.source;
  EXPECT_TRUE(refuses<DeviceError>([&] { test_products({context, wrong}); }, "self-test gave"));
}

TEST_F(GpuBackend, ResultsThatAreKeptStayUnchanged) {
  // Small, pinned, in more pieces than are staged at once, and past what is lent.
  std::vector<std::pair<Tensor<i32>, Tensor<i32>>> kept;
  const Tensor<i32> large = random.integers({9'000'001}, -1e9, 1e9);
  for (const i64 size : {0, 1, 5'000, 100'000, 100'000}) {
    kept.emplace_back(random.integers({size}, -1e9, 1e9), Tensor<i32>());
  }
  for (int start = 0; start < 8; ++start)
    kept.emplace_back(large.rows(start, large.size() - start), Tensor<i32>());
  for (auto& [sent, back] : kept) {
    const auto queue = first().queue();
    back = Tensor<i32>::sharing(sent.shape(), queue->download(queue->upload(sent)));
  }
  for (const auto& [sent, back] : kept) EXPECT_TRUE(std::ranges::equal(back, sent));
}

TEST_F(GpuBackend, CopiesRowsOfEveryAlignment) {
  for (const i64 unit : {1, 4, 16}) {
    const auto from =
        random.tensor<std::uint8_t>({99 * unit}, [&] { return random.between(1, 255); });
    std::vector<std::uint8_t> expected(64 * unit);
    for (i64 row = 0; row < 7; ++row)
      std::copy_n(&from[(3 + 11 * row) * unit], 5 * unit, &expected[(1 + 9 * row) * unit]);
    const auto queue = first().queue();
    const Buffer to = queue->zeros(64 * unit);
    queue->copy({queue->upload(from), 3 * unit, 11 * unit}, {to, unit, 9 * unit}, 7, 5 * unit);
    EXPECT_TRUE(std::ranges::equal(Tensor<std::uint8_t>::sharing({to.bytes}, queue->download(to)),
                                   expected));
  }
}

TEST_F(GpuBackend, WorkOnABorrowedStreamIsSeenByLaterQueues) {
  const Tensor<i32> sent = random.integers({9'000'001}, -1e9, 1e9);
  Buffer copied;
  {
    const auto borrowing = first().in_order_with(0);
    EXPECT_EQ(borrowing != nullptr, first().cuda_ordinal().has_value());
    const auto queue = first().queue();
    copied = queue->upload(sent);
    for (int round = 0; round < 20; ++round) {
      const Buffer before = std::exchange(copied, queue->zeros(copied.bytes));
      queue->copy({before, 0, copied.bytes}, {copied, 0, copied.bytes}, 1, copied.bytes);
    }
  }
  EXPECT_TRUE(std::ranges::equal(
      Tensor<i32>::sharing(sent.shape(), first().queue()->download(copied)), sent));
}

TEST_F(GpuBackend, RefusesAnArrayLargerThanTheDeviceHolds) {
  EXPECT_TRUE(
      refuses<ArgumentError>([] { first().queue()->zeros(i64{1} << 44); }, "holds at most"));
}

TEST_F(GpuBackend, ThreadsShareAKernel) {
  const auto weights = random.words({9, 40}, 200);
  const CountConv step{make_dense(40, 9), 200, Gate::Xnor};
  const auto counts = [&](const Backend& on, const Kernel& kernel, const Tensor<u64>& inputs) {
    const auto queue = on.queue();
    const i64 samples = inputs.shape()[0];
    const Batch batch{{queue->upload(inputs), queue->upload(weights)}, samples};
    return Tensor<i64>::sharing({samples, 9}, queue->download(kernel.run(*queue, batch)));
  };
  const auto kernel = first().prepare(step);
  const Backend& scalar = cpu::scalar_backend();
  std::vector<std::jthread> threads;
  for (i64 samples = 1; samples <= 8; ++samples) {
    const auto inputs = random.words({samples, 40}, 200);
    threads.emplace_back([&, inputs, expected = counts(scalar, *scalar.prepare(step), inputs)] {
      for (int round = 0; round < 10; ++round)
        EXPECT_TRUE(same_bits(counts(first(), *kernel, inputs), expected));
    });
  }
}

TEST_F(GpuBackend, ChunksFitMemoryAndAPromptInterrupt) {
  for (const i64 samples : {1, 7, 10'000, 2'000'000'000}) {
    for (const Cost& cost :
         {Cost{4, 0}, Cost{1 << 20, 1e-7}, Cost{100, 1e-3}, Cost{i64{1} << 33, 9}}) {
      const auto [size, lanes] = first().chunking(samples, cost);
      EXPECT_TRUE(size >= 1 && size <= samples && lanes >= 1);
      EXPECT_LE((size - 1) * cost.sample_bytes, i64{1} << 31);
      EXPECT_LE(static_cast<double>(size - 1) * cost.sample_seconds, 0.1);
    }
  }
}

TEST_F(GpuBackend, AForkedProcessIsToldWhyItCannotRun) {
  auto queue = first().queue();
  Buffer buffer = queue->zeros(1 << 20);
  HostBytes result = queue->download(buffer);
  const auto in_child = [&] {
    const bool told = refuses<DeviceError>([] { first(); }, "forked") &&
                      refuses<DeviceError>([&] { queue->zeros(4); }, "forked") &&
                      refuses<DeviceError>([&] { queue->download(buffer); }, "forked");
    const bool readable = static_cast<const char*>(result.get())[5000] == 0;
    queue.reset();
    buffer = {};
    result.reset();
    _exit(told && readable ? 0 : 1);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace bitspike::detail::gpu
