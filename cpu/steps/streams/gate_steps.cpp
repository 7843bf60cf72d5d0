// The drivers of the steps before and after `GateConv`.

#include <numeric>

#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Several passes go over this many elements, or streams, while they are in the cache.
constexpr i64 gate_piece_elements = 2048, piece_streams = 64;

/// Calls `visit(sample, units within it, the first one's place in the batch)` for short pieces.
template <class Visit>
void by_pieces(Range range, i64 units, i64 most, const Visit& visit) {
  by_periods(range, units, [&](i64 sample, Range within) {
    for (i64 first = within.first; first < within.end(); first += most) {
      visit(sample, Range{first, std::min(most, within.end() - first)}, sample * units + first);
    }
  });
}

i64 last_start(const Generate& step) {
  if (step.advance > 0) return step.source.sequence.size();
  return step.starts.size() > 0 ? std::ranges::max(step.starts) : 0;
}

class GenerateTask {
 public:
  GenerateTask(const Isa& isa, const Generate& step)
      : step_(step),
        encoder_(isa, step.source, last_start(step), step.rotations.size() > 0,
                 step.starts.size()) {}

  void operator()(const Batch& batch, Range range, const Buffer& result) const {
    const i64 words = step_.source.words();
    const int rails = step_.rails;
    by_pieces(range, step_.starts.size(), piece_streams, [&](i64 row, Range streams, i64 at) {
      u32 levels[2 * piece_streams], starts[2 * piece_streams];
      i32 rotations[2 * piece_streams];
      const i32* in = operand<i32>(batch) + at;
      const bool philox = !step_.source.shared();
      const i64 period = philox ? i64{1} << 32 : step_.source.sequence.size();
      const i64 moved = philox ? 0 : batch.sample_of(row) % period * step_.advance % period;
      const i64 count = streams.count * rails;
      for (i64 i = 0; i < count; ++i) {
        const i64 own = i >> (rails - 1), stream = streams.first + own;
        const i64 start = step_.starts[stream] + moved;
        levels[i] = std::clamp((i & (rails - 1)) == 0 ? in[own] : -in[own], 0, step_.source.top());
        starts[i] = start < period ? start : start - period;
        rotations[i] = step_.rotations.size() > 0 ? step_.rotations[stream] : 0;
      }
      encoder_.encode(levels, starts, rotations, count, moment_of(batch, row),
                      elements<u64>(result) + at * rails * words);
    });
  }

  double stream_seconds() const { return encoder_.stream_seconds(); }

 private:
  Generate step_;
  WindowEncoder encoder_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Quantise& step) {
  const auto task = [&isa, step](const Batch& batch, Range range, const Buffer& result) {
    Tally total{};
    for (i64 at = range.first; at < range.end(); at += gate_piece_elements) {
      const auto [clipped, nans] = isa.gates.quantise(
          step, step.scale ? &*step.scale : nullptr, operand<u32>(batch) + at,
          elements<i32>(result) + at, std::min(gate_piece_elements, range.end() - at));
      total.clipped += clipped;
      total.nans += nans;
    }
    add_to_tally(batch, step.tally, total.clipped);
    add_to_tally(batch, step.tally + 1, total.nans);
  };
  return std::make_unique<UnitKernel>(step, step.elements, 3 * element_seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const Generate& step) {
  GenerateTask task(isa, step);
  const double seconds = step.rails * task.stream_seconds();
  return std::make_unique<UnitKernel>(step, step.starts.size(), seconds, std::move(task));
}

std::unique_ptr<Kernel> drive(const Isa& isa, const Corrupt& step) {
  const Encoder encoder(isa, step.source);
  const i64 words = step.source.words(), units = step.stuck_low.size();
  const auto task = [=](const Batch& batch, Range range, const Buffer& result) {
    by_pieces(range, units, piece_streams, [&](i64 row, Range some, i64 at) {
      u32 levels[piece_streams], numbers[piece_streams];
      std::ranges::fill(levels, step.flip_level);
      std::iota(numbers, numbers + piece_streams, some.first);
      u64 word_flips[piece_streams];
      u64* flips = step.words ? word_flips : elements<u64>(result) + at * words;
      encoder.encode(levels, numbers, some.count, moment_of(batch, row), {0, words}, flips);
      for (i64 i = 0; i < some.count; ++i) {
        const u32 low = step.stuck_low[some.first + i], high = step.stuck_high[some.first + i];
        if (step.words) {
          elements<i32>(result)[at + i] =
              faulty_word(operand<i32>(batch)[at + i], flips[i], low, high, step.source.length);
          continue;
        }
        const u64 kept = low != 0 ? 0 : ~u64{0}, set = high != 0 ? ~u64{0} : 0;
        const u64* in = operand<u64>(batch) + (at + i) * words;
        u64* out = flips + i * words;
        std::transform(in, in + words, out, out,
                       [=](u64 bits, u64 flipped) { return ((bits ^ flipped) & kept) | set; });
      }
      clear_tails(flips, some.count, words, step.source.length);
    });
  };
  return std::make_unique<UnitKernel>(step, units, encoder.stream_seconds(), task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const CombineRails& step) {
  const i64 pixels = step.offsets.size();
  const auto task = [=, &isa](const Batch& batch, Range range, const Buffer& result) {
    i64 held = 0;
    by_pieces(
        range, pixels, ceil_div(gate_piece_elements, step.filters), [&](i64, Range some, i64 at) {
          held +=
              isa.gates.combine_rails(step, operand<i32>(batch) + at * step.filters * step.rails,
                                      step.offsets.data() + some.first, some.count,
                                      elements<i32>(result) + at * step.filters);
        });
    if (step.tally) add_to_tally(batch, *step.tally, held);
  };
  const double seconds = 2 * element_seconds * static_cast<double>(step.filters);
  return std::make_unique<UnitKernel>(step, pixels, seconds, task);
}

}  // namespace bitspike::detail::cpu
