// The drivers of the streams that a comparator alone does not make.

#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const LoadLevels& step) {
  const auto task = [step](const Batch& batch, Range range, const Buffer& result) {
    const Generate& made = step.made;
    const Tensor<u32>& numbers = made.source.sequence;
    const i64 words = made.source.words(), each = made.rails * words, period = numbers.size();
    std::copy_n(operand<u64>(batch, 1) + range.first * each, range.count * each,
                elements<u64>(result) + range.first * each);
    by_periods(range, made.streams, [&](i64 row, Range some) {
      const i64 moved = batch.sample_of(row) % period * made.advance % period;
      for (i64 stream = some.first; stream < some.end(); ++stream) {
        const i64 at = row * made.streams + stream;
        const i32 level = operand<i32>(batch)[at];
        if (level == 0 || (level < 0 && made.rails == 1)) continue;
        u64* out = elements<u64>(result) + at * each + (level < 0 ? words : 0);
        const i32 turn = made.rotations.size() > 0 ? made.rotations[stream] : 0;
        i64 place = moved + (made.starts.size() > 0 ? made.starts[stream] : 0);
        for (i64 cycle = 0; cycle < step.missing.size(); ++cycle, ++place) {
          if (place >= period) place -= period;
          const bool lost = is_unloaded(rotated(numbers[place], turn, made.source.bits),
                                        std::abs(level), step.missing[cycle]);
          out[cycle / 64] &= ~(u64{lost} << cycle % 64);
        }
      }
    });
  };
  const double seconds = 5 * element_seconds * static_cast<double>(step.missing.size() + 2);
  return std::make_unique<UnitKernel>(step, step.made.streams, seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const SelectBits& step) {
  const i64 words = words_for(step.length);
  const auto task = [=](const Batch& batch, Range range, const Buffer& result) {
    u64* first = elements<u64>(result) + range.first * step.rails * words;
    u64* out = first;
    for (i64 i = range.first * step.rails; i < range.end() * step.rails; ++i) {
      const i32 level = operand<i32>(batch)[i / step.rails];
      for (u32 word = 0; word < words; ++word)
        *out++ = selected_rail(level, step.bits, static_cast<i32>(i % step.rails),
                               step.is_offset ? 1 : 0, word);
    }
    clear_tails(first, range.count * step.rails, words, step.length);
  };
  return std::make_unique<UnitKernel>(step, step.streams,
                                      10 * element_seconds * static_cast<double>(words), task);
}

}  // namespace bitspike::detail::cpu
