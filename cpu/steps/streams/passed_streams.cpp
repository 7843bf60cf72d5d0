// The drivers of the steps between layers that pass whole streams.

#include <bit>
#include <cstring>

#include "bitspike/cpu/steps/streams/senders.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// The pixel under a tap, counted through the batch as `output` is; or -1 in the padding.
i64 pixel_under(const Window& window, i64 output, int tap) {
  const auto& [rows, columns, channels] = window;
  const auto own = static_cast<int>(output % window.output_pixels());
  const int y = rows.input(own / columns.outputs, tap / columns.kernel);
  const int x = columns.input(own % columns.outputs, tap % columns.kernel);
  if (!rows.contains(y) || !columns.contains(x)) return -1;
  return (output / window.output_pixels() * rows.size + y) * columns.size + x;
}

std::vector<i64> pixels_under(const Window& window, i64 output) {
  std::vector<i64> pixels;
  for (int tap = 0; tap < window.taps(); ++tap) {
    if (const i64 pixel = pixel_under(window, output, tap); pixel >= 0) pixels.push_back(pixel);
  }
  return pixels;
}

/// One span of each of `count` streams, which lie `apart` words apart.
void take_spans(const u64* first, i64 apart, i64 count, i64 span, u32* spans) {
  for (i64 i = 0; i < count; ++i) spans[i] = first[i * apart + span / 2] >> span % 2 * span_cycles;
}

/// `work(batch, output pixel, channels, result)` takes up to `most_senders` channels at a time.
template <class Kind, class Work>
std::unique_ptr<Kernel> by_channels(const Isa& isa, const Kind& step, double vector_steps,
                                    const Work& work) {
  const double seconds =
      isa.step_seconds * vector_steps * static_cast<double>(step.length) / isa.lanes;
  const auto task = [=, channels = step.window.channels](const Batch& batch, Range range,
                                                         const Buffer& result) {
    by_pieces(range, channels, most_senders, [&](i64 pixel, Range some, i64 /*at*/) {
      Heartbeat::checkpoint();
      work(batch, pixel, some, elements<u64>(result));
    });
  };
  return std::make_unique<UnitKernel>(step, step.outputs(), seconds, task);
}

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const SumStreams& step) {
  const i64 words = words_for(step.length), channels = step.window.channels;
  const auto work = [=, &isa, bank = SenderBank(step.sends)](const Batch& batch, i64 pixel,
                                                             Range some, u64* result) {
    const std::vector<i64> inputs = pixels_under(step.window, pixel);
    Senders senders = bank.senders(some);
    i32 offset = step.sends.offsets[pixel % step.window.output_pixels()];
    for (const auto& [wires, weight] : step.operands)
      offset +=
          wires.bipolar ? step.sends.rule.factor * weight * static_cast<i32>(inputs.size()) : 0;
    std::ranges::fill(senders.offsets, offset);
    u64* out = result + (pixel * channels + some.first) * step.sends.rule.out_rails * words;
    i64 overflows = 0;
    for (i64 span = 0; span * span_cycles < step.length; ++span) {
      SpanCounts counts;
      for (auto& cycle : counts) std::fill_n(cycle, round_up(some.count, isa.lanes), 0);
      for (int j = 0; j < std::ssize(step.operands); ++j) {
        const auto& [wires, weight] = step.operands[j];
        const i64 apart = wires.rails * words;
        for (const i64 input : inputs) {
          for (int rail = 0; rail < wires.rails; ++rail) {
            u32 spans[most_senders];
            take_spans(
                operand<u64>(batch, j) + (input * channels + some.first) * apart + rail * words,
                apart, some.count, span, spans);
            isa.gates.add_span(spans, (wires.bipolar ? 2 : 1 - 2 * rail) * weight, some.count,
                               counts);
          }
        }
      }
      overflows += isa.gates.send(SentSpan::of(counts, some.count, span, step.length), senders);
      put_sent(senders, {0, some.count}, span, step.length, out);
    }
    if (step.sends.rule.tally >= 0) add_to_tally(batch, step.sends.rule.tally, overflows);
  };
  return by_channels(isa, step, sender_steps + step.window.taps(), work);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const MaxStreams& step) {
  const i64 words = words_for(step.length), channels = step.window.channels;
  const i64 apart = step.rails * words;
  const auto work = [=, &isa](const Batch& batch, i64 pixel, Range some, u64* result) {
    const std::vector<i64> inputs = pixels_under(step.window, pixel);
    const i64 taps = std::ssize(inputs), staged = taps * some.count;
    std::vector<i64> places(taps);
    for (i64 tap = 0; tap < taps; ++tap) places[tap] = tap * some.count;
    std::vector<i32> counts(staged);
    std::vector<u32> spans(step.rails * staged);
    u32 changes[2][most_senders];
    for (i64 span = 0; span * span_cycles < step.length; ++span) {
      for (i64 i = 0; i < step.rails * taps; ++i) {
        take_spans(operand<u64>(batch) + (inputs[i % taps] * channels + some.first) * apart +
                       i / taps * words,
                   apart, some.count, span, &spans[i * some.count]);
      }
      isa.spikes.rails.maximum({.counts = counts.data(),
                                .ones = spans.data(),
                                .minus_ones = step.rails == 2 ? &spans[staged] : nullptr,
                                .taps = places.data(),
                                .tap_count = taps,
                                .channels = some.count,
                                .rises = changes[0],
                                .falls = changes[1]});
      for (int rail = 0; rail < step.rails; ++rail) {
        isa.spikes.rails.add_ones(&spans[rail * staged], 1 - 2 * rail, staged, counts.data());
        put_spans(changes[rail], some.count, span, step.length,
                  result + (pixel * channels + some.first) * apart + rail * words, step.rails);
      }
    }
  };
  return by_channels(isa, step, step.window.taps(), work);
}

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const ToggleStreams& step) {
  const i64 words = words_for(step.length);
  const auto task = [=](const Batch& batch, Range range, const Buffer& result) {
    const auto [rails, bipolar] = step.wires;
    for (i64 i = range.first; i < range.end(); ++i) {
      const u64* in = operand<u64>(batch) + i * rails * words;
      u64* out = elements<u64>(result) + i * words;
      Toggler high = first_toggler();
      for (i64 word = 0; word < words; ++word) {
        const u64 first = in[word], second = bipolar ? ~first : rails == 2 ? in[words + word] : 0;
        const Toggler low = toggle_block(high, first, second, step.rectifies);
        high = toggle_block(low, first >> 32, second >> 32, step.rectifies);
        out[word] = u64{high.bits} << 32 | low.bits;
      }
      out[words - 1] &= tail_mask(step.length);
    }
  };
  const double seconds = element_seconds * static_cast<double>(step.length);
  return std::make_unique<UnitKernel>(step, step.elements, seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const SelectStreams& step) {
  const i64 words = words_for(step.length), each = step.pixel_words();
  const auto task = [=](const Batch& batch, Range range, const Buffer& result) {
    for (i64 pixel = range.first; pixel < range.end(); ++pixel) {
      u64* out = elements<u64>(result) + pixel * each;
      std::fill_n(out, each, 0);
      for (i64 k = 0; k < step.taps.size(); ++k) {
        const i64 input = pixel_under(step.window, pixel, step.taps[k]);
        const u64* mask = &step.masks[k * words];
        for (i64 at = 0; at < each; at += words) {
          const u64* in = input < 0 ? step.fill.data() : operand<u64>(batch) + input * each + at;
          for (i64 word = 0; word < words; ++word) out[at + word] |= in[word] & mask[word];
        }
      }
    }
  };
  const double seconds = 3 * element_seconds * static_cast<double>(each * step.taps.size());
  return std::make_unique<UnitKernel>(step, step.window.output_pixels(), seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const CountStreams& step) {
  const i64 words = words_for(step.length), rails = step.wires.rails;
  const i32 factor = step.wires.bipolar ? 2 : 1, zero = step.wires.bipolar ? 1 : 0;
  const auto task = [=, &isa](const Batch& batch, Range range, const Buffer& result) {
    by_pieces(range, step.elements, most_senders, [&](i64 sample, Range some, i64 at) {
      const u64* in = operand<u64>(batch) + at * rails * words;
      // Each rail's ones, over all cycles or in one.
      u32 ones[2 * most_senders];
      const auto put = [&](i32* out, i32 cycles) {
        for (i64 i = 0; i < some.count; ++i) {
          const u32 both = ones[i * rails] - (rails == 2 ? ones[2 * i + 1] : 0);
          out[i] = factor * static_cast<i32>(both) - zero * cycles;
        }
      };
      if (!step.per_cycle) {
        isa.gates.count_streams(in, some.count * rails, words, ones);
        return put(elements<i32>(result) + at, static_cast<i32>(step.length));
      }
      for (i64 cycle = 0; cycle < step.length; ++cycle) {
        for (i64 i = 0; i < some.count * rails; ++i)
          ones[i] = in[i * words + cycle / 64] >> cycle % 64 & 1;
        put(elements<i32>(result) + (sample * step.length + cycle) * step.elements + some.first, 1);
      }
    });
  };
  const double seconds =
      4 * element_seconds * static_cast<double>(step.per_cycle ? step.length : words);
  return std::make_unique<UnitKernel>(step, step.elements, seconds, task);
}

}  // namespace bitspike::detail::cpu
