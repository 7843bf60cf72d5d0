// The steps between layers that pass whole streams on every back end, against the scalar one.

#include "random_senders.hpp"
#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

class PassedSteps : public Steps {
 protected:
  static std::vector<Window> windows() {
    std::vector<Window> all = pools();
    all.push_back(make_window({301, 2, 3}, {2, 1}, {}));
    return all;
  }

  i64 any_length() { return pick({1, 31, 32, 33, 64, 65, 130}); }
  Wires any_wires() {
    return std::array<Wires, 3>{{{1, false}, {2, false}, {1, true}}}[pick({0, 1, 2})];
  }
};

TEST_P(PassedSteps, SumStreams) {
  for (const Window& window : windows()) {
    for (int trial = 0; trial < 8; ++trial) {
      SCOPED_TRACE(text(window.channels, " channels, trial ", trial));
      SumStreams step{window,
                      any_length(),
                      {},
                      random_senders(random, trial % 2 == 0 ? sends_scaled : sends_by_table,
                                     window.channels, window.output_pixels(), 2)};
      std::vector<Operand> operands;
      for (int count = trial < 4 ? 1 : 2; count > 0; --count) {
        step.operands.push_back({any_wires(), pick({1, 1, -2, 3})});
        operands.emplace_back(random.words(
            {3, window.input_pixels() * window.channels, step.operands.back().wires.rails},
            step.length));
      }
      check(step, operands, 3);
    }
  }
}

TEST_P(PassedSteps, MaxStreams) {
  for (const Window& window : windows()) {
    for (const int rails : {1, 2}) {
      const i64 length = any_length();
      check(MaxStreams{window, length, rails},
            {random.words({3, window.input_pixels() * window.channels, rails}, length)}, 3);
    }
  }
}

TEST_P(PassedSteps, ToggleStreams) {
  for (const i64 length : awkward_lengths) {
    const ToggleStreams step{pick({1, 37, 300}), length, any_wires(), coin()};
    check(step, {random.words({3, step.elements, step.wires.rails}, length)}, 3);
  }
}

TEST_P(PassedSteps, ARectifierIsHeldAtBothBounds) {
  constexpr i64 words = 100, streams = 6;
  const Tensor<u64> noise = random.words({2 * streams}, 64 * words);
  std::vector<u64> bits(streams * words);
  for (i64 i = 0; i < std::ssize(bits); ++i) {
    // It drifts by half a count in each cycle, well past one bound and then back through 0.
    const bool rises = (i % words < 45) == (i / words % 2 == 0);
    bits[i] = rises ? noise[2 * i] | noise[2 * i + 1] : noise[2 * i] & noise[2 * i + 1];
  }
  check(ToggleStreams{streams, 64 * words, {1, true}, true},
        {Tensor<u64>({streams, words}, std::move(bits))}, 1);
}

TEST_P(PassedSteps, SelectStreams) {
  for (const Window& window : windows()) {
    const i64 length = any_length(), taps = pick({1, 3});
    const int rails = pick({1, 2});
    check(SelectStreams{window, length, rails, random.integers({taps}, 0, window.taps() - 1),
                        random.words({taps}, length), random.words({}, length)},
          {random.words({3, window.input_pixels() * window.channels, rails}, length)}, 3);
  }
}

TEST_P(PassedSteps, CountStreams) {
  for (const i64 length : awkward_lengths) {
    const CountStreams step{pick({1, 37, 300}), length, any_wires(), coin()};
    check(step, {random.words({3, step.elements, step.wires.rails}, length)}, 3);
  }
}

TEST_P(PassedSteps, SelectBits) {
  for (const i64 length : awkward_lengths) {
    const int rails = pick({1, 2});
    const SelectBits step{37, length, pick({1, 5, 6, 7, 12, 25}), rails, rails == 2 && coin()};
    const i32 top = 1 << (step.is_offset ? step.bits - 1 : step.bits);
    check(step, {random.integers({3, 37}, step.is_offset ? -top : 1 - top, top - 1)}, 3);
  }
}

ON_EVERY_BACKEND(PassedSteps);

}  // namespace
}  // namespace bitspike::detail
