// The steps between streaming layers on every back end, against the scalar one.

#include "rail_fixture.hpp"

namespace bitspike::detail {
namespace {

/// (sequences, steps)
constexpr std::pair<i64, i64> rail_runs[] = {{1, 1}, {2, 32}, {1, 70}, {3, 37}};

class RailSteps : public Steps {
 protected:
  Source any_source() {
    const i64 length = pick({1, 7, 64, 100});
    return coin() ? shared_source(length, pick({1, 6, 8, 17}))
                  : philox_source(length, pick({3, 16}));
  }

  void check_layer(const StreamConv& step, i64 sequences, i64 steps) {
    check(step, {random_rails(random, step.input_rails(), sequences, steps)}, sequences * steps,
          {steps, random_state(random, step, sequences), pick({0, 61, 1'000'003})});
  }

  CycleConv synapses(const Convolution& shape) {
    const Source source = any_source();
    return {shape, levels(kernel_of(shape), source.top(), true), source, 1, coin()};
  }
};

TEST_P(RailSteps, PackingAndUnpacking) {
  for (const auto& [sequences, steps] : rail_runs) {
    for (const int count : {1, 2}) {
      const Rails rails{pick({1, 37, 300}), count};
      const i64 rows = sequences * steps;
      const Tensor<i32> bits = random.integers({rows, rails.elements}, 1 - count, 1);
      check(PackRails{rails}, {bits}, rows, {steps, {}, 5});
      const Outcome packed = run_step(backend(), PackRails{rails}, {bits}, rows, {steps, {}, 5});
      EXPECT_TRUE(same_bits(
          run_step(backend(), UnpackRails{rails}, {packed.bytes}, rows, {steps, {}, 5}).result,
          bits));
    }
  }
}

TEST_P(RailSteps, StreamBits) {
  for (int trial = 0; trial < 24; ++trial) {
    const auto [sequences, steps] = rail_runs[trial % 4];
    StreamBits step{pick({1, 13}), pick({1, 3, 37}), any_source(), true};
    step.rails = {step.pixels * step.channels, pick({1, 2})};
    check(step,
          {levels({sequences, step.rails->elements}, step.source.top(), step.rails->count == 2)},
          sequences * steps, {steps, {}, pick({0, 61, 1'000'003})});
  }
}

TEST_P(RailSteps, RunningMaximum) {
  for (const Window& window : pools()) {
    for (const auto& [sequences, steps] : rail_runs) {
      const RunningMaximum step{window, pick({1, 2})};
      const i64 spread = pick({0, 3, 60});
      check(
          step, {random_rails(random, step.input_rails(), sequences, steps)}, sequences * steps,
          {steps, {random.integers({sequences, step.input_rails().elements}, -spread, spread)}, 0});
    }
  }
}

TEST_P(RailSteps, StreamConv) {
  for (const Convolution& shape : streamed_convolutions()) {
    for (const auto& [sequences, steps] : rail_runs) {
      SCOPED_TRACE(text(shape.filters, " filters, ", steps, " steps"));
      StreamConv step{synapses(shape)};
      if (random.between(0, 3) > 0) step.adders = random_adders(random, shape.filters);
      check_layer(step, sequences, steps);
    }
  }
}

TEST_P(RailSteps, StreamConvWithLongWindowsAndManyPlaces) {
  for (const Convolution& shape :
       {make_dense(17'000, 3), make_convolution({96, 9, 9}, {5, 96, 3, 3}, {.pads = 1})}) {
    check_layer({synapses(shape), random_adders(random, shape.filters)}, 2, 33);
  }
}

// Doubles do not hold these products.
TEST_P(RailSteps, StreamConvWithLongBiases) {
  StreamConv step{synapses(make_dense(50, 40)), random_adders(random, 40)};
  LevelScale& scale = step.adders->scale;
  scale.multiplier[35] = 1;
  scale.shift[35] = 58;
  scale.bias[35] = i64{5} << 57;
  check_layer(step, 2, 40);
}

ON_EVERY_BACKEND(RailSteps);

}  // namespace
}  // namespace bitspike::detail
