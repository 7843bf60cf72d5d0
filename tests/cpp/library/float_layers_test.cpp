// The float32 layers through the C++ API, on numbers small enough to follow by hand.

#include "bitspike/bitspike.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

TEST(FloatLayers, AGraphGivesTheAnswerWorkedByHand) {
  const Tensor<float> mean({2}, {1, 2});
  const Tensor<float> variance({2}, {4, 16});
  const Network network(
      {{"rows", ReshapeLayer({3, 2})},                         // 1 2 / 3 4 / 5 6
       {"turned", TransposeLayer({1, 0})},                     // 1 3 5 / 2 4 6
       {"norm", BatchNormLayer(mean, variance, {}, {}, 0)},    // 0 1 2 / 0 0.5 1
       {"mean", MeanLayer({1})},                               // 1 / 0.5
       {"less", ElementwiseLayer("subtract")},                 // 1 0 -1 / 0.5 0 -0.5
       {"leaky", LeakyReluLayer(0.5)},                         // 1 0 -0.5 / 0.5 0 -0.25
       {"both", ConcatLayer(1)},                               // 1 0 -0.5 1 / 0.5 0 -0.25 0.5
       {"moved", PadLayer({0, -1}, {0, 1}, "constant", -9)}},  // without the first column
      {{"input", "rows"},
       {"rows", "turned"},
       {"turned", "norm"},
       {"norm", "mean"},
       {"mean", "less"},
       {"norm", "less"},
       {"less", "leaky"},
       {"leaky", "both"},
       {"mean", "both"},
       {"both", "moved"}},
      {6});
  const Simulator simulator(network, Float{}, {.device = "cpu"});
  EXPECT_TRUE(same_bits(simulator.run(Tensor<float>({1, 6}, {1, 2, 3, 4, 5, 6})).outputs,
                        Tensor<float>({1, 2, 4}, {0, -0.5, 1, -9, 0, -0.25, 0.5, -9})));
}

}  // namespace
}  // namespace bitspike::detail
