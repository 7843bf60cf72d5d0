#include <numeric>

#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Several passes go over so many while they are in the cache.
constexpr i64 piece_streams = 64;

}  // namespace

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

}  // namespace bitspike::detail::cpu
