// The steps between layers that pass whole streams, a bit at a time.

#include <limits>
#include <utility>

#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

i32 count_at(const u64* streams, Wires wires, i64 length, i64 element, i64 cycle) {
  const i64 words = words_for(length);
  const u64* own = streams + element * wires.rails * words;
  const i32 first = bit_of(own, cycle) ? 1 : 0;
  if (wires.bipolar) return 2 * first - 1;
  return first - (wires.rails == 2 && bit_of(own + words, cycle) ? 1 : 0);
}

void put_rails(const std::vector<i32>& sent, int rails, i64 output, const Sample& sample) {
  const i64 length = std::ssize(sent);
  for (int rail = 0; rail < rails; ++rail) {
    put_stream(sample.out<u64>() + (output * rails + rail) * words_for(length), length,
               [&](i64 cycle) { return sent[cycle] == 1 - 2 * rail; });
  }
}

}  // namespace

void send_stream(const Sending& sends, i64 output, const std::vector<i32>& counts,
                 const Sample& sample) {
  const i64 channels = sends.scales.size();
  std::vector<i32> sent;
  SenderState state{sends.rule.first, 0, 0};
  for (const i32 count : counts) {
    state =
        sends.step(output % channels, state.held,
                   sends.rule.factor * count - sends.offsets[output / channels], std::ssize(sent));
    sent.push_back(state.sent);
    if (sends.rule.tally >= 0) add_to_tally(sample.batch, sends.rule.tally, state.overflowed);
  }
  put_rails(sent, sends.rule.out_rails, output, sample);
}

void execute(const SumStreams& step, const Sample& sample) {
  for (i64 i = 0; i < step.outputs(); ++i) {
    std::vector<i32> counts(step.length);
    for (int j = 0; j < std::ssize(step.operands); ++j) {
      const SumStreams::Operand& own = step.operands[j];
      for_each_pooled(step.window, i, [&](i64 input) {
        for (i64 cycle = 0; cycle < step.length; ++cycle)
          counts[cycle] +=
              own.weight * count_at(sample.in<u64>(j), own.wires, step.length, input, cycle);
      });
    }
    send_stream(step.sends, i, counts, sample);
  }
}

void execute(const MaxStreams& step, const Sample& sample) {
  for (i64 i = 0; i < step.outputs(); ++i) {
    std::vector<i32> largest(step.length, std::numeric_limits<i32>::min());
    for_each_pooled(step.window, i, [&](i64 input) {
      i32 count = 0;
      for (i64 cycle = 0; cycle < step.length; ++cycle) {
        count += count_at(sample.in<u64>(), {step.rails}, step.length, input, cycle);
        largest[cycle] = std::max(largest[cycle], count);
      }
    });
    for (i64 cycle = step.length - 1; cycle > 0; --cycle) largest[cycle] -= largest[cycle - 1];
    put_rails(largest, step.rails, i, sample);
  }
}

void execute(const ToggleStreams& step, const Sample& sample) {
  for (i64 i = 0; i < step.elements; ++i) {
    std::vector<i32> sent(step.length);
    for (i32 cycle = 0, count = 0, toggle = 1; cycle < step.length; ++cycle) {
      const i32 bit = count_at(sample.in<u64>(), step.wires, step.length, i, cycle);
      sent[cycle] = step.rectifies ? std::max(count + bit, 0) - std::max(count, 0) : bit;
      count = std::clamp<i32>(count + bit, -deepest_rectifier, deepest_rectifier);
      if (sent[cycle] == 0) sent[cycle] = std::exchange(toggle, -toggle);
    }
    put_rails(sent, 1, i, sample);
  }
}

void execute(const SelectStreams& step, const Sample& sample) {
  const i64 words = words_for(step.length), each = step.pixel_words();
  for (i64 pixel = 0; pixel < step.window.output_pixels(); ++pixel) {
    std::vector<i64> under(step.window.taps(), -1);
    for_each_tap(step.window, pixel, [&](int tap, i64 input) { under[tap] = input; });
    for (i64 i = 0; i < each; ++i) {
      u64 bits = 0;
      for (i64 k = 0; k < step.taps.size(); ++k) {
        const i64 input = under[step.taps[k]];
        bits |= step.masks[k * words + i % words] &
                (input < 0 ? step.fill[i % words] : sample.in<u64>()[input * each + i]);
      }
      sample.out<u64>()[pixel * each + i] = bits;
    }
  }
}

void execute(const CountStreams& step, const Sample& sample) {
  std::fill_n(sample.out<i32>(), step.output_bytes() / 4, 0);
  for (i64 i = 0; i < step.elements; ++i) {
    for (i64 cycle = 0; cycle < step.length; ++cycle) {
      sample.out<i32>()[(step.per_cycle ? cycle * step.elements : 0) + i] +=
          count_at(sample.in<u64>(), step.wires, step.length, i, cycle);
    }
  }
}

}  // namespace bitspike::detail::cpu::scalar
