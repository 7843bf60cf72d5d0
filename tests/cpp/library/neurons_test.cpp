// Starting voltages, units and samples without a number, as a C++ program sees them.

#include <limits>

#include "bitspike/bitspike.hpp"
#include "support.hpp"

namespace bitspike {
namespace {

float voltage_after(const LifLayer& neurons, const Design& design, const RunOptions& options = {}) {
  const Simulator simulator(Network({neurons}, {1}), design, {.device = "cpu"});
  const State state = simulator.run(Tensor<float>({1, 1, 1}, {0}), options).state.value();
  const AnyTensor& voltage = state.values().at("lif1").at("voltage");
  if (state.units().empty()) return std::get<Tensor<float>>(voltage)[0];
  return static_cast<float>(std::get<Tensor<std::int32_t>>(voltage)[0] *
                            state.units().at("lif1").at("voltage"));
}

TEST(NeuronLayers, StartWhereTheyAreToldOrAsTheirPresetDoes) {
  EXPECT_EQ(voltage_after(LifLayer({.decay = 0.5, .v_initial = 0.5}), Fixed{}), 0.25F);
  Firing firing = Firing::preset("spikingjelly");
  firing.v_reset = -0.5;
  EXPECT_EQ(voltage_after(LifLayer({.decay = 0.5}, firing), Float{}), -0.25F);
}

TEST(NeuronLayers, TakeAStateInAnyUnit) {
  const State state({{"lif1", {{"voltage", Tensor<std::int32_t>({1, 1}, {3})}}}}, 0,
                    {{"lif1", {{"voltage", 0.25}}}});
  for (const Design& design :
       {Design(Float{}), Design(Fixed{}), Design(Fixed{.state = {.bits = 24}})}) {
    EXPECT_EQ(voltage_after(LifLayer(), design, {.state = state}), 0.75F);
  }
}

TEST(NeuronLayers, AreBuiltFromEquations) {
  const NeuronLayer neurons({.update = "v = decay * v + x",
                             .fires = "v > 1",
                             .reset = "v -= 1",
                             .state = {{"v", 0}},
                             .parameters = {{"decay", Tensor<float>({2}, {0.5F, 0})}}});
  for (const Design& design : {Design(Float{}), Design(Fixed{})}) {
    const Simulator simulator(Network({neurons}, {2}), design,
                              {.ranges = {{"neuron1", 1}}, .device = "cpu"});
    const Tensor<float> spikes =
        simulator.run(Tensor<float>({1, 2, 2}, std::vector(4, 0.75F))).outputs;
    EXPECT_EQ(std::vector(spikes.begin(), spikes.end()), (std::vector<float>{0, 0, 1, 0}));
  }
  EXPECT_THROW(NeuronLayer({.update = "v = w", .fires = "v > 1"}), ArgumentError);
}

TEST(Predictions, ASampleWithOnlyNanHasNone) {
  const Simulator simulator(Network({ReluLayer()}, {1}), Float{}, {.device = "cpu"});
  const Result result =
      simulator.run(Tensor<float>({2, 1}, {1, std::numeric_limits<float>::quiet_NaN()}),
                    {.labels = Tensor<std::int64_t>({2}, {0, 0})});
  EXPECT_EQ(result.predictions()[1], -1);
  EXPECT_EQ(result.nan_samples(), 1);
  EXPECT_EQ(result.correct, 1);
}

}  // namespace
}  // namespace bitspike
