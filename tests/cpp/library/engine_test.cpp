// Whole networks through the C++ API.

#include <cfenv>
#include <thread>

#include "bitspike/bitspike.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

Network small_cnn(Random& random) {
  return {{ConvLayer(random.reals({6, 2, 3, 3}), random.reals({6}), {.pads = 1}), ReluLayer(),
           MaxPoolLayer(3, {.stride = 2, .pads = 1}),
           ConvLayer(random.reals({4, 3, 2, 2}), {}, {.groups = 2}), AvgPoolLayer(2),
           FlattenLayer(), DenseLayer(random.reals({5, 16}), random.reals({5})), ReluLayer()},
          {2, 9, 10}};
}

class Engine : public BackendTest {
 protected:
  Simulator simulator(const Design& design, const std::string& on, bool shortcuts = true) const {
    return {
        network, design, {.calibration = inputs.rows(0, 3), .device = on, .shortcuts = shortcuts}};
  }
  void TearDown() override { set_threads(threads_before); }

  int threads_before = threads();
  Random random{3};
  Network network = small_cnn(random);
  Tensor<float> inputs = random.reals({37, 2, 9, 10});
  std::vector<Design> designs{Float{}, Stochastic{100}, Stochastic{65, Philox{1}, Philox{1}},
                              Design(Stochastic{64, Lfsr{6}}, {{"conv2", Float{}}})};
};

TEST_P(Engine, FusionShortcutsThreadsAndBatchesChangeNoBit) {
  const auto names = network.names();
  for (const Design& design : designs) {
    const Result unfused =
        simulator(design, "cpu:scalar").run(inputs, {.record = {names.begin(), names.end()}});
    for (const bool shortcuts : {false, true}) {
      const Simulator tested = simulator(design, backend().name(), shortcuts);
      for (const int count : {1, 3}) {
        set_threads(count);
        const Result whole = tested.run(inputs);
        EXPECT_TRUE(same_bits(whole.outputs, unfused.outputs));
        for (const auto& [layer, clipping] : unfused.clipping) {
          EXPECT_EQ(whole.clipping.at(layer).clipped, clipping.clipped) << layer;
        }
        for (const auto& [first, rows] : {std::pair{36, 1}, {5, 2}, {7, 20}}) {
          EXPECT_TRUE(
              same_bits(tested.run(inputs.rows(first, rows), {.first_sample = first}).outputs,
                        unfused.outputs.rows(first, rows)));
        }
      }
    }
  }
}

TEST_P(Engine, SeveralThreadsShareOneSimulator) {
  const Simulator shared = simulator(designs[2], backend().name());
  const Tensor<float> expected = shared.run(inputs).outputs;
  std::vector<std::jthread> users(4);
  for (std::jthread& user : users) {
    user = std::jthread([&] {
      EXPECT_TRUE(same_bits(shared.run(inputs, {.record = {"conv2"}}).outputs, expected));
    });
  }
}

TEST_P(Engine, TheCallersRoundingModeIsNeitherUsedNorChanged) {
  for (const Design& design : {designs[0], designs[1]}) {
    const Tensor<float> expected = simulator(design, backend().name()).run(inputs).outputs;
    std::fesetround(FE_UPWARD);
    const Tensor<float> found = simulator(design, backend().name()).run(inputs).outputs;
    const volatile float tiny = 1e-10F;
    const volatile float sum = 1 + tiny;
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(same_bits(found, expected));
    EXPECT_GT(sum, 1);
  }
}

TEST_P(Engine, OperationsChainOnTheDevice) {
  const Device on(backend());
  const auto counting = random.tensor<float>({1, 1, 5, 5}, [next = 0]() mutable { return next++; });
  const Tensor<float> ones = random.reals({1, 1, 3, 3}, 1, 1);
  const DeviceArray windows = ops::conv2d(counting, ones, {}, on);
  const DeviceArray rows = ops::sum(ops::divide(windows, Tensor<float>({}, {9}), on), -1, on);
  EXPECT_EQ(rows.device(), on);
  EXPECT_TRUE(same_bits(rows.tensor<float>(), Tensor<float>({1, 1, 3}, {21, 36, 51})));
  EXPECT_THROW(rows.tensor<i32>(), ArgumentError);
}

TEST_P(Engine, AStateCarriesASequenceOn) {
  const Network memory({CausalConvLayer(random.reals({4, 3})), DenseLayer(random.reals({2, 4}))},
                       {4});
  const Tensor<float> steps = random.reals({2, 1, 4});
  const Tensor<float> sequence = steps.reshaped({1, 2, 4});
  const Simulator tested(memory, Fixed{6}, {.calibration = sequence, .device = backend().name()});
  const Result second = tested.run(steps.rows(1, 1), {.state = tested.run(steps.rows(0, 1)).state});
  EXPECT_TRUE(
      same_bits(second.outputs, tested.run(sequence).outputs.reshaped({2, 1, 2}).rows(1, 1)));
}

ON_EVERY_BACKEND(Engine);

TEST(Heartbeat, StopsNestedWorkOnEveryThread) {
  const Heartbeat stop([] { throw std::out_of_range("stop"); });
  const auto endless = [](i64) { parallel_for(i64{1} << 60, [](i64) {}); };
  EXPECT_THROW(parallel_for(1024, endless), std::out_of_range);
}

TEST(EigenApi, TakesAndReturnsMatrices) {
  Random random(4);
  const Eigen::MatrixXd weights = to_matrix(random.reals({3, 8})).cast<double>();
  const Eigen::VectorXd bias = to_matrix(random.reals({3})).cast<double>();
  const Eigen::MatrixXf samples = to_matrix(random.reals({5, 8}));
  const Network network({FlattenLayer(), DenseLayer(weights, bias)}, {2, 4});
  const Simulator simulator(network, Float{}, {.device = "cpu"});

  const Eigen::MatrixXd expected =
      (samples.cast<double>().lazyProduct(weights.transpose())).rowwise() + bias.transpose();
  EXPECT_TRUE(to_matrix(simulator.run(samples).outputs).cast<double>().isApprox(expected, 1e-6));
  EXPECT_THROW(simulator.run(samples.leftCols(7)), ArgumentError);
}

}  // namespace
}  // namespace bitspike::detail
