// The paths of the CPU's drivers for gate-level designs that only some sizes and data reach.

#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/steps/streams/line_conv.hpp"
#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

using Inputs = GateConv::Inputs;

class CpuGates : public Steps {
 protected:
  ~CpuGates() override { set_threads(usual_threads_); }

  /// A third of the streams are all zeros or all ones, so that counts reach both their ends.
  /// With `disjoint`, every second stream is zero where the one before is not.
  Tensor<u64> streams(const Shape& shape, i64 length, bool disjoint = false) {
    const Tensor<u64> drawn = random.words(shape, length);
    std::vector<u64> words(drawn.begin(), drawn.end());
    const i64 each = words_for(length);
    for (i64 first = 0; first < drawn.size(); first += each) {
      const i32 kind = pick({0, 1, 2, 2, 2, 2});
      for (i64 i = first; i < first + each; ++i) {
        if (kind < 2) words[i] = kind == 0 ? 0 : ~u64{0};
        if (disjoint && first / each % 2 == 1) words[i] &= ~words[i - each];
      }
      words[first + each - 1] &= tail_mask(length);
    }
    return {drawn.shape(), std::move(words)};
  }

  void check_layer(GateConv step, i64 samples, bool disjoint = false) {
    set_threads(random.between(1, 9));
    const Convolution& shape = step.shape;
    step.weights = [words = streams({shape.filters, shape.fan_in(), step.rails()}, step.length)] {
      return words;
    };
    check(step, {streams({samples, shape.inputs(), step.input_rails()}, step.length, disjoint)},
          samples);
  }

  /// By lines, whatever the estimates say: the total, and both multipliers with a counter-adder.
  void check_lines(const Convolution& shape, i64 length, i64 samples) {
    for (int design = 0; design < 3; ++design) {
      SCOPED_TRACE(text(shape.filters, " of ", shape.fan_in(), ", length ", length, ", ", design));
      set_threads(random.between(1, 5));
      const Inputs inputs = design > 0 && coin() ? Inputs::complemented : Inputs::one_rail;
      GateConv step{shape, length, inputs, {}, design == 2};
      const auto half = static_cast<i32>(shape.fan_in() / 2 + 1);
      if (design > 0) step.counter_adder = {half, pick({half, 3 * half}), coin(), {}, 1};
      if (design > 0 && coin()) step.counter_adder->bias = streams({shape.filters}, length);
      step.weights = [words = streams({shape.filters, shape.fan_in(), step.rails()}, length)] {
        return words;
      };
      check_lines(step, streams({samples, shape.inputs()}, length), samples);
    }
  }

  static void check_lines(const GateConv& step, const Operand& inputs, i64 samples) {
    const auto kernel = cpu::drive_by_lines(*cpu::isa_of(backend()), step, {});
    expect_same(run_kernel(*kernel, *backend().queue(), {inputs}, samples, {}),
                run_step(cpu::scalar_backend(), step, {inputs}, samples));
  }

 private:
  int usual_threads_ = threads();
};

TEST_P(CpuGates, EveryMultiplierWithEveryAdder) {
  const Convolution shape = make_convolution({16, 3, 4}, {38, 8, 3, 3}, {.pads = 1, .groups = 2});
  for (int design = 0; design < 3 * 2 * 5 * 2; ++design) {
    SCOPED_TRACE(design);
    GateConv step{
        shape, pick({33, 96, 290}), static_cast<Inputs>(design % 3), {}, design / 3 % 2 == 1};
    const int adder = design / 6 % 5;
    step.group = adder == 1 ? 2 : (adder == 2 ? 5 : 1);
    step.pairs = adder == 3;
    if (adder == 4) step.counter_adder = {30, 40, coin(), streams({38}, step.length), 1};
    step.per_cycle = design >= 30;
    check_layer(step, 1);
  }
}

TEST_P(CpuGates, ConditionalCountsOfRailsThatDoNotOverlap) {
  for (const i64 length : awkward_lengths) {
    check_layer({make_dense(70, 19), length, Inputs::two_rails, {}, true}, 3, true);
  }
}

TEST_P(CpuGates, CountersOfEveryWidth) {
  for (const i32 inputs : {14, 15, 254, 255, 65'534, 65'535}) {
    GateConv step{make_dense(inputs, 2), 3, Inputs::one_rail, {}, coin()};
    const auto ones = [](const Shape& shape) {
      return Tensor<u64>(shape, std::vector<u64>(element_count(shape), 7));
    };
    step.weights = [&] { return ones({2, inputs, 1}); };
    step.counter_adder = {inputs + 1, inputs + 1, false, ones({2, 1})};
    check(step, {ones({1, inputs, 1})}, 1);
  }
}

TEST_P(CpuGates, CounterAddersThatOnlyDivideAndTheirNeighbours) {
  const Convolution shape = make_convolution({1, 4, 4}, {9, 1, 2, 1}, {.pads = 1});
  for (const i32 scale : {1, 2, 3, 4, 1 << 27}) {
    for (int trial = 0; trial < 12; ++trial) {
      SCOPED_TRACE(text("scale ", scale, ", trial ", trial));
      GateConv step{shape, 100, static_cast<Inputs>(pick({0, 1, 2})), {}, coin()};
      step.counter_adder = {scale, std::max(2 * scale - trial % 3, 1), trial % 2 == 1, {}, 0};
      if (trial >= 6) step.counter_adder->bias = streams({9}, 100);
      check_layer(step, 2);
    }
  }
}

TEST_P(CpuGates, LayersThatAreDivided) {
  for (const bool conditional : {false, true}) {
    for (const auto& [shape, samples] :
         {std::pair{make_dense(300, 5), 75},
          {make_dense(40, 150), 2},
          {make_convolution({2, 50, 40}, {3, 2, 2, 3}, {.pads = 1}), 1}}) {
      GateConv step{shape, 260, Inputs::complemented, {}, conditional};
      check_layer(step, samples);
      step.counter_adder = {5, 8, true, {}, 0};
      check_layer(step, samples);
    }
  }
}

TEST_P(CpuGates, LinesOfEveryWindow) {
  for (const Convolution& shape : convolutions()) check_lines(shape, pick({1, 31, 67, 130}), 2);
  // Its only output reads nothing but padding.
  check_lines(make_convolution({2, 1, 1}, {3, 2, 1, 1}, {.stride = 3, .pads = 1}), 9, 1);
}

TEST_P(CpuGates, LinesOfLayersThatAreDivided) {
  check_lines(make_dense(301, 5), 70, 3);
  check_lines(make_dense(3, 33), 4203, 2);
  check_lines(make_dense(2, 3), 37, 2500);
  check_lines(make_convolution({4, 2, 3}, {2 * 1090, 2, 2, 1}, {.pads = 1, .groups = 2}), 35, 1);
  check_lines(make_convolution({2, 50, 47}, {3, 2, 3, 3}, {.stride = {2, 1}, .pads = 1}), 35, 1);
  check_lines(make_convolution({1, 1, 9000}, {2, 1, 1, 3}, {.dilation = 2}), 7, 1);
}

TEST_P(CpuGates, LinesThatAreAllOnes) {
  const auto ones = [](const Shape& shape) {
    return Tensor<u64>(shape, std::vector<u64>(element_count(shape), 7));
  };
  const i32 inputs = 65'534;
  GateConv step{make_dense(inputs, 17), 3, Inputs::one_rail, [&] { return ones({17, inputs, 1}); }};
  check_lines(step, ones({1, inputs, 1}), 1);
  step.counter_adder = {inputs + 1, inputs + 1, false, ones({17, 1}), 0};
  EXPECT_TRUE(cpu::line_cost(*cpu::isa_of(backend()), step, false));
  check_lines(step, ones({1, inputs, 1}), 1);
  step.shape = make_dense(inputs + 1, 17);
  EXPECT_FALSE(cpu::line_cost(*cpu::isa_of(backend()), step, false));

  step = {make_dense(20, 1), 256, Inputs::one_rail, {}};
  Tensor<u64> full({20, 4}, std::vector<u64>(80, ~u64{0}));
  step.weights = [&] { return full; };
  check_lines(step, full, 1);
}

TEST_P(CpuGates, StreamsInManyPieces) {
  set_threads(3);
  Source source = shared_source(1023, 10);
  source.length = 300;
  const auto start = [&] { return random.between(0, 1022); };
  check(Generate{333, source, 2, false, random.tensor<u32>({333}, start),
                 random.integers({333}, 0, 9), 300},
        {levels({5, 333}, source.top(), true)}, 5);
  const auto stuck = [&] { return random.between(0, 5) == 0 ? ~0U : 0U; };
  for (const bool words : {false, true}) {
    check(Corrupt{philox_source(words ? 9 : 70, 24), 1 << 21, random.tensor<u32>({333}, stuck),
                  random.tensor<u32>({333}, stuck), words},
          {words ? Operand(levels({5, 333}, 255, true)) : random.words({5, 333}, 70)}, 5);
  }
  check(Quantise{30'001, 64.0F, {-40, 63, 1}, 7, BS_ROUND_UP, true}, {wild_reals({3, 30'001})}, 3);
  check(CombineRails{19, 2, 2, random.integers({777}, 0, 999), 900, 0},
        {random.integers({3, 777, 19, 2}, 0, 999)}, 3);
  const std::vector<Operand> two{random.words({3001}, 300), random.words({3001}, 300)};
  check(Logic{300, 2, 9}, two, 3001);
  check(ShiftStream{300, 131}, {two[0]}, 3001);
  for (const i32 states : {1, 64, 1000, 65'536}) {
    check(Machine{300, 1, random.integers({states, 2}, 0, 2 * states - 1), 0}, {two[0]}, 3001);
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CpuGates);
INSTANTIATE_TEST_SUITE_P(On, CpuGates,
                         testing::ValuesIn(cpu::backends().begin() + 1, cpu::backends().end()),
                         backend_label);

}  // namespace
}  // namespace bitspike::detail
