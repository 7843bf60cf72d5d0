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

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Generate& step) {
  const Source& source = step.source;
  const bool placed = step.starts.size() > 0, rotates = step.rotations.size() > 0;
  const i64 period = source.shared() ? source.sequence.size() : i64{1} << 32;
  const i64 advance = source.shared() ? step.advance : 0;
  const i64 last_start = advance > 0 ? period : placed ? std::ranges::max(step.starts) : 0;
  WindowEncoder made(isa, source, last_start, rotates, step.streams);
  // A sample is one plane of streams with their rails side by side, or a plane for each rail.
  const int planes = step.rails_first ? step.rails : 1, rails = step.rails / planes;
  const double seconds = rails * made.stream_seconds();
  auto task = [=, encoder = std::move(made)](const Batch& batch, Range range,
                                             const Buffer& result) {
    constexpr i64 most = 256;
    by_pieces(range, step.streams, most / rails, [&](i64 plane, Range some, i64 at) {
      const i64 row = plane / planes, count = some.count * rails;
      const i32* in = operand<i32>(batch) + row * step.streams + some.first;
      const i32 sign = plane % planes == 0 ? 1 : -1, top = step.source.top();
      u32 levels[most], starts[most];
      i32 rotations[most] = {};
      for (i64 i = 0; i < some.count; ++i) levels[i * rails] = std::clamp(sign * in[i], 0, top);
      for (i64 i = 1; rails == 2 && i < count; i += 2) levels[i] = std::clamp(-in[i / 2], 0, top);
      const i64 moved = advance > 0 ? batch.sample_of(row) % period * advance % period : 0;
      for (i64 i = 0; (placed || !step.source.shared()) && i < count; ++i) {
        const i64 stream = some.first + (i >> (rails - 1));
        const i64 start = placed ? step.starts[stream] + moved : stream;
        starts[i] = start < period ? start : start - period;
        if (rotates) rotations[i] = step.rotations[stream];
      }
      encoder.encode(levels, starts, rotations, count, moment_of(batch, row),
                     elements<u64>(result) + at * rails * step.source.words());
    });
  };
  return std::make_unique<UnitKernel>(step, planes * step.streams, seconds, std::move(task));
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
