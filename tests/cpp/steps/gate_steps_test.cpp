// The steps of circuits and of layers with explicit streams on every back end, against the scalar
// one.

#include "bitspike/bitstream/adders.hpp"
#include "random_senders.hpp"
#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

/// One product of a sample in every cycle, straight from its definition.
std::vector<int> product_bits(const GateConv& step, const u64* input, const u64* weight) {
  const i64 words = words_for(step.length);
  const auto bit = [](const u64* stream, i64 at) { return (stream[at / 64] >> at % 64 & 1) != 0; };
  std::vector<int> product(step.length);
  for (int rail = 0; rail < step.rails(); ++rail) {
    const bool inverted = rail == 1 && step.inputs == GateConv::Inputs::complemented;
    for (i64 cycle = 0, used = 0; cycle < step.length; ++cycle) {
      if (bit(input + (inverted ? 0 : rail * words), cycle) == inverted) continue;
      if (bit(weight + rail * words, step.conditional ? used++ : cycle)) product[cycle] = 1;
    }
  }
  return product;
}

/// What OR-n gives for one sample, by counting bits.
std::vector<i32> limited_counts(const GateConv& step, const Tensor<u64>& inputs) {
  const Convolution& shape = step.shape;
  const Tensor<u64> weights = step.weights();
  const i64 words = words_for(step.length), channels = shape.group_channels();
  std::vector<i32> counts(step.output_bytes() / 4);
  for (int output = 0; output < shape.outputs(); ++output) {
    const int pixel = output / shape.filters, filter = output % shape.filters;
    std::vector<int> ones;
    for (i64 place = 0; place < shape.fan_in(); ++place) {
      if (place % step.group == 0) ones.assign(step.length, 0);
      const int ky = place / channels % shape.rows.kernel;
      const int kx = place / channels / shape.rows.kernel;
      const int y = shape.rows.input(pixel / shape.columns.outputs, ky);
      const int x = shape.columns.input(pixel % shape.columns.outputs, kx);
      if (!shape.rows.contains(y) || !shape.columns.contains(x)) continue;
      const i64 channel = place % channels;
      const i64 input = (y * shape.columns.size + x) * shape.channels +
                        filter / shape.group_filters() * channels + channel;
      const i64 weight =
          (filter * shape.taps() + ky * shape.columns.kernel + kx) * channels + channel;
      const std::vector<int> product =
          product_bits(step, &inputs[input * step.input_rails() * words],
                       &weights[weight * step.rails() * words]);
      for (i64 cycle = 0; cycle < step.length; ++cycle) {
        if (product[cycle] == 1 && ++ones[cycle] <= step.group_limit)
          ++counts[step.per_cycle ? output * step.length + cycle : output];
      }
    }
  }
  return counts;
}

class GateSteps : public Steps {
 protected:
  /// Streams with a one in about every 2^`thinning` cycles, so that an OR is not always one.
  Tensor<u64> thin_words(const Shape& shape, i64 length, int thinning) {
    const Tensor<u64> first = random.words(shape, length);
    std::vector<u64> words(first.begin(), first.end());
    for (int pass = 1; pass < thinning; ++pass) {
      std::ranges::transform(words, random.words(shape, length), words.begin(), std::bit_and());
    }
    return {first.shape(), std::move(words)};
  }

  /// For each awkward shape, a step with a random length, rails and multiplier, which `choose`
  /// gives an adder.
  void check_adder(const std::function<void(GateConv&)>& choose) {
    int trial = 0;
    for (const Convolution& shape : convolutions()) {
      for (int repeat = 0; repeat < 3; ++repeat, ++trial) {
        SCOPED_TRACE(trial);
        const i64 length = pick({1, 32, 63, 64, 65, 100, 256, shape.outputs() > 99 ? 130 : 1090});
        GateConv step{shape, length, static_cast<GateConv::Inputs>(repeat), {}, trial % 4 == 1};
        step.per_cycle = trial % 5 == 2;
        choose(step);
        const int thinning = step.group > 8 ? 6 : 1;
        step.weights = [words = thin_words({shape.filters, shape.fan_in(), step.rails()}, length,
                                           thinning)] { return words; };
        const i64 samples = pick({1, 3});
        check(step, {random.words({samples, shape.inputs(), step.input_rails()}, length)}, samples);
      }
    }
  }
};

TEST_P(GateSteps, Quantise) {
  for (i32 rounding = 0; rounding < 4; ++rounding) {
    for (const bool by_magnitude : {false, true}) {
      check(Quantise{131, 64.0F, {-40, 63, 1}, 7, rounding, by_magnitude}, {wild_reals({5, 131})},
            5);
    }
  }
  check(Quantise{131, {}, {0, 63, 2}}, {random.integers({5, 131}, -99, 99)}, 5);
}

TEST_P(GateSteps, Generate) {
  for (const i64 length : awkward_lengths) {
    for (const i64 period : {1, 7, 255, 5000}) {
      const int bits = pick({1, 5, 8, 16, 24});
      Source source =
          period == 1 && coin() ? philox_source(length, bits) : shared_source(period, bits);
      source.length = length;
      const i64 streams = pick({1, 37});
      const auto start = [&] { return random.between(0, source.shared() ? period - 1 : 99); };
      Generate step{streams, source, pick({1, 2}), coin(), random.tensor<u32>({streams}, start)};
      if (source.shared() && coin()) step.rotations = random.integers({streams}, 0, bits - 1);
      if (source.shared() && coin()) step.advance = length % period;
      check(step, {levels({6, streams}, source.top(), true)}, 6, {pick({1, 3})});
      if (!source.shared()) continue;
      step.rails_first = false;
      const Tensor<i32> given = levels({6, streams}, source.top(), true);
      check(LoadLevels{step, random.integers({std::min<i64>(pick({1, 70}), length)}, 1, bits)},
            {given, run_step(cpu::scalar_backend(), step, {given}, 6).result}, 6);
    }
    const auto number = [&] { return random.between(0, 999); };
    check(Generate{37, philox_source(length, 16), 2, false, random.tensor<u32>({37}, number)},
          {levels({6, 37}, 1 << 16, true)}, 6, {3});
  }
}

TEST_P(GateSteps, Corrupt) {
  for (const u32 flip_level : {0U, 170'000U, 1U << 23, 1U << 24}) {
    for (const i64 length : awkward_lengths) {
      const auto stuck = [&] { return random.between(0, 5) == 0 ? ~0U : 0U; };
      check(Corrupt{philox_source(length, 24), flip_level, random.tensor<u32>({37}, stuck),
                    random.tensor<u32>({37}, stuck), false},
            {random.words({6, 37}, length)}, 6, {3});
    }
    for (const i32 bits : {2, 8, 16}) {
      const auto stuck = [&] { return coin() ? 1 << random.between(0, bits - 1) : 0; };
      check(Corrupt{philox_source(bits, 24), flip_level, random.tensor<u32>({37}, stuck),
                    random.tensor<u32>({37}, stuck), true},
            {levels({6, 37}, (1 << (bits - 1)) - 1, true)}, 6, {3});
    }
  }
}

TEST_P(GateSteps, ExactCounts) {
  check_adder([](GateConv& /*step*/) {});
}

TEST_P(GateSteps, OrOfAll) {
  check_adder([](GateConv& step) { step.group = step.shape.fan_in(); });
}

TEST_P(GateSteps, OrWithinGroups) {
  check_adder([&](GateConv& step) {
    step.group = pick({2, 3, 16, step.shape.rows.kernel * step.shape.group_channels()});
  });
}

TEST_P(GateSteps, OrNAgainstCountedBits) {
  std::vector<Convolution> shapes = convolutions();
  // More groups than the terms that a CPU makes at a time, at any n.
  shapes.push_back(make_dense(700, 3));
  for (const Convolution& shape : shapes) {
    // The same kinds for each shape, since a GPU builds a program for each.
    int kind = 0;
    for (const int n : {1, 2, 3, 5, 11, 16}) {
      for (const i64 group : {i64{n} + 1, i64{pick({19, 32, 67})}, shape.fan_in() + 1}) {
        SCOPED_TRACE(text("fan-in ", shape.fan_in(), ", n ", n, ", group ", group));
        const i64 length = pick({1, 31, 33, 64, 65, shape.outputs() > 99 ? 70 : 290});
        GateConv step{shape, length, static_cast<GateConv::Inputs>((kind + kind / 3) % 3), {}};
        step.conditional = kind % 2 == 1;
        step.group = group;
        step.per_cycle = ++kind % 5 < 2;
        step.group_limit = n;
        // So that a group has about n ones in a cycle.
        const auto thinning =
            static_cast<int>(std::bit_width<u64>(std::min(group, shape.fan_in()) / n)) - 1;
        const auto dense_or_thin = [&](const Shape& streams) {
          if (thinning > 0) return thin_words(streams, length, thinning);
          const Tensor<u64> zeros = thin_words(streams, length, 4);
          std::vector<u64> words(zeros.begin(), zeros.end());
          for (i64 i = 0; i < zeros.size(); ++i)
            words[i] ^= (i + 1) % words_for(length) == 0 ? tail_mask(length) : ~u64{0};
          return Tensor<u64>(zeros.shape(), std::move(words));
        };
        step.weights = [words = dense_or_thin({shape.filters, shape.fan_in(), step.rails()})] {
          return words;
        };
        const Tensor<u64> inputs = random.words({1, shape.inputs(), step.input_rails()}, length);
        const Tensor<i32> found = run_step(backend(), step, {inputs}, 1).result;
        EXPECT_TRUE(same_bits(found, Tensor<i32>(found.shape(), limited_counts(step, inputs))));
      }
    }
  }
}

TEST_P(GateSteps, OrNOfAllOnes) {
  const auto ones = [](i64 count) { return Tensor<u64>({count}, std::vector(count, ~u64{0})); };
  for (const int n : {2, 7, 15, GateConv::max_group_limit}) {
    GateConv step{make_dense(17 * 15 + 3, 9), 64, GateConv::Inputs::two_rails, {}, coin(), 17};
    step.group_limit = n;
    step.weights = [&] { return ones(9 * step.shape.fan_in() * 2); };
    const Outcome found = run_step(backend(), step, {ones(11 * step.shape.inputs() * 2)}, 11);
    for (const i32 count : found.result) ASSERT_EQ(count, 64 * (15 * n + std::min(n, 3))) << n;
  }
}

TEST_P(GateSteps, ApproximateParallelCounter) {
  check_adder([](GateConv& step) { step.pairs = true; });
}

TEST_P(GateSteps, CounterAdder) {
  check_adder([&](GateConv& step) {
    const auto inputs = static_cast<i32>(step.shape.fan_in());
    step.counter_adder = {pick({1, inputs, inputs + 1, 1 + inputs / 3}), pick({4, 1024, 1 << 28}),
                          coin()};
    if (coin()) step.counter_adder->bias = random.words({step.shape.filters}, step.length);
    if (coin()) step.counter_adder->tally = 2;
  });
}

TEST_P(GateSteps, Senders) {
  int trial = 0;
  check_adder([&](GateConv& step) {
    const i32 kind = trial++ % 4 == 0 ? sends_bits : pick({sends_scaled, sends_by_table});
    if (kind == sends_bits && coin()) {
      step.counter_adder = {1 + static_cast<i32>(step.shape.fan_in()) / 3, 1024, coin(), {}, 2};
    } else {
      step.group = kind == sends_bits ? step.shape.fan_in() : pick({1, 1, 5});
      step.pairs = step.group == 1 && kind != sends_bits && coin();
    }
    add_senders(random, step, kind, coin());
  });
}

TEST_P(GateSteps, Trees) {
  const adders::Tree trees[] = {{{{{2, 2, 2}, {0, 0, 0, 1, 0, 1, 1, 1}}}},
                                {{{{2, 2}, {1, 0, 2, 2}}, {{3, 3}, {5, 1, 2, 3, 0, 4, 1, 1, 2}}}}};
  int trial = 0;
  check_adder([&](GateConv& step) {
    step.tree = levels_of(trees[trial % 2]);
    for (const TreeLevel& level : step.tree) step.group *= level.inputs;
    step.group_limit = std::ranges::max(step.tree.back().table);
    if (trial++ % 4 == 3) add_senders(random, step, sends_scaled, true);
  });
}

TEST_P(GateSteps, CombineRails) {
  for (const int rails : {1, 2}) {
    const Tensor<i32> counts = random.integers({3, 7, 19, rails}, 0, 999);
    check(CombineRails{19, rails, 2, random.integers({7}, 0, 999), 1 << 30}, {counts}, 3);
    check(CombineRails{19, rails, 1, random.integers({7}, 0, 0), 511, 2}, {counts}, 3);
  }
}

TEST_P(GateSteps, Circuits) {
  for (const i64 length : awkward_lengths) {
    const i64 streams = pick({1, 77});
    std::vector<Operand> operands;
    for (int count = 1; count <= 3; ++count) {
      operands.emplace_back(random.words({streams}, length));
      const auto table = static_cast<u32>(random.between(0, (1 << (1 << count)) - 1));
      check(Logic{length, count, table}, operands, streams);
      const i32 states = pick({1, 2, 32, 3000});
      check(Machine{length, count, random.integers({states, 1 << count}, 0, 2 * states - 1),
                    states / 2},
            operands, streams);
    }
    for (const i64 cycles : {0, 1, 63, 64, 70, 1024}) {
      check(ShiftStream{length, std::min(cycles, length)}, {operands[0]}, streams);
    }
  }
}

ON_EVERY_BACKEND(GateSteps);

}  // namespace
}  // namespace bitspike::detail
