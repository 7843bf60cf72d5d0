// Layers for the paths that long streams and many weights take.
#pragma once

#include "step_fixture.hpp"

namespace bitspike::detail {

/// Calls `check(step, inputs, samples)` for layers with two shared generators: of fewer and far
/// more levels than cycles, and with one sequence for both.
template <class Check>
void for_each_long_layer(Random& random, const Check& check) {
  const auto shared = [&](i64 length, int bits) {
    const auto draw = [&] { return random.between(0, (1 << bits) - 1); };
    return Source{length, bits, random.tensor<u32>({length}, draw)};
  };
  const auto levels = [&](const Shape& shape, i32 top) {
    return random.tensor<i32>(shape, [&] {
      return std::clamp<i64>(random.between(-top - top / 8, top + top / 8), -top, top) *
             (random.between(0, 5) > 0);
    });
  };
  const auto visit = [&](const Convolution& shape, const Source& inputs, const Source& weights) {
    SCOPED_TRACE(text("fan-in ", shape.fan_in(), ", length ", inputs.length, ", bits ", inputs.bits,
                      " and ", weights.bits));
    check(StochasticConv{shape, levels(kernel_of(shape), weights.top()), inputs, weights},
          levels({2, shape.inputs()}, inputs.top()), 2);
  };
  for (const Convolution& shape : convolutions()) {
    visit(shape, shared(256, 8), shared(256, 8));
    visit(shape, shared(101, 12), shared(101, 3));
    visit(shape, shared(257, 9), shared(257, 9));
    visit(shape, shared(1024, 20), shared(1024, 3));
    visit(shape, shared(333, 2), shared(333, 24));
  }
  // Sums pass 16 bits, and threads divide the filters.
  visit(make_dense(1500, 200), shared(256, 8), shared(256, 8));
  const Source both = shared(4097, 13);
  visit(make_dense(40, 100), both, both);
  for (const i64 length : {32'768, 65'536, 600'001}) {
    visit(make_dense(9, 11), shared(length, 17), shared(length, 16));
  }
}

/// `GateConv::weights` by the definition of `GeneratedWeights`, a bit at a time.
inline Tensor<u64> spelt_out(const GateConv& step, const GeneratedWeights& weights) {
  const GeneratorBank& bank = weights.generators;
  const Source& source = bank.source;
  const i64 fan_in = step.shape.fan_in(), channels = step.shape.group_channels();
  const i64 words = source.words(), streams = step.shape.filters * fan_in * step.rails();
  std::vector<u64> all(streams * words);
  for (i64 i = 0; i < streams; ++i) {
    const i64 rail = i % step.rails(), place = i / step.rails() % fan_in;
    const i64 adder = i / step.rails() / fan_in;
    const i64 index =
        adder / weights.rails * fan_in + place % channels * step.shape.taps() + place / channels;
    const bool second = weights.rails == 2 && rail != adder % 2;
    const auto level = static_cast<u32>(std::max(weights.levels[index] * (second ? -1 : 1), 0));
    const i64 own = index % bank.count;
    u64* out = &all[i * words];
    if (!source.shared()) encode_stream(source, own, 0, level, out);
    const i64 start =
        bank.first + own * bank.stride + (bank.places.size() > 0 ? bank.places[own] : 0);
    for (i64 cycle = 0; source.shared() && cycle < step.length; ++cycle) {
      const u32 number = source.sequence[(start + cycle) % source.sequence.size()];
      const auto turn = static_cast<i32>(own * bank.rotation % source.bits);
      out[cycle / 64] |= u64{rotated(number, turn, source.bits) < level} << cycle % 64;
    }
    for (i64 word = 0; word < words; ++word) {
      if (rail == 1 && step.inputs == GateConv::Inputs::complemented) out[word] = ~out[word];
      if (weights.passed.size() > 0) out[word] &= weights.passed[place * words + word];
    }
    out[words - 1] &= tail_mask(step.length);
  }
  return {{streams, words}, std::move(all)};
}

/// Calls `check(step, inputs, samples, expected)` for layers of generated weights, with every kind
/// of generator, coding, multiplier and adder. Each group has more filters than the smallest part.
template <class Check>
void for_each_generated_layer(Random& random, const Check& check) {
  using Inputs = GateConv::Inputs;
  const auto one_in = [&](i64 count) { return random.between(1, count) == 1; };
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Convolution own =
        one_in(2) ? make_dense(70, 19)
                  : make_convolution({6, 3, 4}, {42, 3, 3, 2}, {.pads = 1, .groups = 2});
    const i64 length = std::array{20, 64, 130, 300}[random.between(0, 3)];
    const int rails = trial % 4 < 2 ? 2 : 1;
    const Inputs inputs[] = {Inputs::one_rail, Inputs::two_rails, Inputs::one_rail,
                             Inputs::complemented};
    GateConv step{own, length, inputs[trial % 4], {}, one_in(4)};
    step.shape.filters *= rails;
    const int adder = trial / 4 % 5;
    step.group = adder == 1 ? own.fan_in() : (adder == 2 ? 5 : 1);
    if (step.group > 1 && trial % 5 < 2) step.group_limit = 3;
    step.pairs = adder == 3;
    if (adder == 4)
      step.counter_adder = {9, 30, one_in(2), random.words({step.shape.filters}, length), 1};
    step.per_cycle = length == 20 && one_in(2);

    const i64 count = own.filters * own.fan_in(), period = random.between(1, 400);
    const int bits = one_in(3) ? 17 : 6;
    GeneratorBank bank{{length, bits, {}, 7, 0x302},
                       std::array<i64, 3>{1, own.fan_in(), count}[trial % 3]};
    if (!one_in(5)) {
      const auto below = [&](i64 end) {
        return [&random, end] { return random.between(0, end - 1); };
      };
      bank.source.sequence = random.tensor<u32>({period}, below(1 << bits));
      bank.first = below(period)();
      bank.stride = below(period)();
      if (one_in(3)) bank.places = random.tensor<u32>({bank.count}, below(period));
      if (one_in(3)) bank.rotation = below(bits)();
    }
    const i32 top = bank.source.top() / (adder == 1 ? 16 : 1);
    const GeneratedWeights weights{
        random.integers(kernel_of(own), rails == 2 ? -top : 0, top), bank, rails,
        one_in(4) ? random.words({own.fan_in()}, length) : Tensor<u64>{}};
    const Tensor<u64> streams = random.words({2, own.inputs(), step.input_rails()}, length);
    GateConv given = step;
    given.weights = [&] { return spelt_out(step, weights); };
    const Outcome expected = run_step(cpu::scalar_backend(), given, {streams}, 2);
    step.generated = [weights] { return weights; };
    check(step, streams, 2, expected);
  }
}

}  // namespace bitspike::detail
