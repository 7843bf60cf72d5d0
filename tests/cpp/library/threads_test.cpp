// What threads may share, and how many there are.

#include <sys/wait.h>

#include <latch>
#include <thread>

#include "bitspike/bitspike.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

class Together : public BackendTest {
 protected:
  void TearDown() override {
    set_threads(threads_before);
    std::filesystem::remove(trace);
  }

  Simulator simulator_on(const std::string& device) const {
    return {network, Fixed{6}, {.calibration = inputs, .device = device}};
  }

  /// So that they meet in whatever is made on first use.
  static void all_at_once(const std::function<void(int)>& work) {
    constexpr int count = 4;
    std::latch start(count);
    std::array<std::jthread, count> users;
    for (int user = 0; user < count; ++user) {
      users[user] = std::jthread([&, user] {
        start.arrive_and_wait();
        work(user);
      });
    }
  }

  int threads_before = threads();
  std::filesystem::path trace = text(testing::TempDir(), "bitspike-sharing-", getpid(), ".h5");
  Random random{7};
  Network network{{{"in", DenseLayer(random.reals({70, 9}))},
                   {"lif", LifLayer({.decay = 0.5})},
                   {"back", DenseLayer(random.reals({70, 70}))}},
                  {{"input", "in"}, {"in", "lif"}, {"lif", "back"}, {"back", "lif"}},
                  {9}};
  Tensor<float> inputs = random.reals({19, 6, 9});
  Simulator scalar = simulator_on("cpu:scalar");
};

TEST_P(Together, ASimulatorAStateAndATraceWhileTheThreadCountChanges) {
  const Result expected = scalar.run(inputs, {.state = scalar.run(inputs).state});
  const Simulator shared = simulator_on(backend().name());
  const auto state = shared.run(inputs).state;
  const auto names = network.names();
  all_at_once([&](int user) {
    set_threads(user + 1);
    EXPECT_THROW(shared.run(inputs.rows(0, 1), {.state = state}), ArgumentError);
    const Result found = shared.run(
        inputs, {.record = {names[user % names.size()]}, .trace = trace, .state = state});
    EXPECT_TRUE(same_bits(found.outputs, expected.outputs));
    EXPECT_EQ(first_difference(to_fields(*expected.state), to_fields(*found.state)), std::nullopt);
    EXPECT_TRUE(verify(trace, backend().name()).ok);
  });
}

TEST_P(Together, ANetworkThatEachBuildsAndSomeStop) {
  const Tensor<float> expected = scalar.run(inputs).outputs;
  set_threads(3);
  all_at_once([&](int user) {
    const Simulator own = simulator_on(backend().name());
    const auto stop = [](i64) { throw std::out_of_range("stop"); };
    if (user % 2 == 0) {
      EXPECT_THROW(own.run(inputs, {.trace = trace, .progress = stop}), std::out_of_range);
    }
    EXPECT_TRUE(same_bits(own.run(inputs).outputs, expected));
  });
  EXPECT_FALSE(std::filesystem::exists(trace));
}

ON_EVERY_BACKEND(Together);

TEST(Forking, DuringAWriteLeavesTheFileUnlocked) {
  const std::filesystem::path trace = text(testing::TempDir(), "bitspike-fork-", getpid(), ".h5");
  pid_t child = -1;
  const auto fork_once = [&](i64) {
    if (child < 0) child = fork();
    if (child == 0) _exit(static_cast<int>(sleep(60)));
  };
  Simulator(Network({ReluLayer()}, {2}), Float{}, {.device = "cpu"})
      .run(Tensor<float>({1, 2}, {1, -1}), {.trace = trace, .progress = fork_once});
  ASSERT_GT(child, 0);
  EXPECT_NO_THROW(verify(trace, "cpu"));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  std::filesystem::remove(trace);
}

TEST(Threads, StayWithinAContainersQuota) {
  for (const auto& [cpu_max, expected] : {std::pair{"max 100000\n", 8},
                                          {"", 8},
                                          {"200000 100000\n", 2},
                                          {"250000 100000\n", 3},
                                          {"1000 100000\n", 1},
                                          {"6400000 100000\n", 8}}) {
    std::istringstream file(cpu_max);
    EXPECT_EQ(within_quota(8, file), expected) << cpu_max;
  }
}

}  // namespace
}  // namespace bitspike::detail
