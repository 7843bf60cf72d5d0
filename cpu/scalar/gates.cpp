// The steps that make streams, damage them, and put them through circuits: a bit at a time.

#include <algorithm>

#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

template <class Bit>
void put_stream(u64* words, i64 length, Bit bit_at) {
  std::fill_n(words, words_for(length), 0);
  for (i64 cycle = 0; cycle < length; ++cycle)
    words[cycle / 64] |= u64{bit_at(cycle)} << cycle % 64;
}

u32 symbol_at(const Sample& sample, int operands, i64 cycle) {
  u32 symbol = 0;
  for (int j = 0; j < operands; ++j) symbol |= u32{bit_of(sample.in<u64>(j), cycle)} << j;
  return symbol;
}

}  // namespace

void execute(const Quantise& step, const Sample& sample) {
  for (i64 i = 0; i < step.elements; ++i) {
    if (step.scale) add_to_tally(sample.batch, step.tally + 1, is_nan(sample.in<float>()[i]));
    const i32 level = step.scale ? rounded_level(sample.in<float>()[i], *step.scale, step.rounding,
                                                 step.by_magnitude)
                                 : sample.in<i32>()[i];
    const i32 kept = std::clamp(level, step.low, step.high);
    add_to_tally(sample.batch, step.tally, kept != level ? 1 : 0);
    sample.out<i32>()[i] = kept + step.offset;
  }
}

void execute(const Generate& step, const Sample& sample) {
  const Source& source = step.source;
  const i64 index = sample.batch.sample_of(sample.row);
  for (i64 i = 0; i < step.starts.size() * step.rails; ++i) {
    const i64 stream = i / step.rails;
    const i32 signed_level = sample.in<i32>()[stream];
    const auto level =
        static_cast<u32>(relu_level(i % step.rails == 0 ? signed_level : -signed_level));
    u64* words = sample.out<u64>() + i * source.words();
    if (!source.shared()) {
      encode_stream(source, step.starts[stream], index, level, words,
                    sample.batch.step_of(sample.row));
      continue;
    }
    const i32 places = step.rotations.size() > 0 ? step.rotations[stream] : 0;
    put_stream(words, source.length, [&](i64 cycle) {
      const i64 at = (step.starts[stream] + index * step.advance + cycle) % source.sequence.size();
      return rotated(source.sequence[at], places, source.bits) < level;
    });
  }
}

void execute(const Corrupt& step, const Sample& sample) {
  const Source& source = step.source;
  std::vector<u64> flips(source.words());
  for (i64 i = 0; i < step.stuck_low.size(); ++i) {
    encode_stream(source, i, sample.batch.sample_of(sample.row), step.flip_level, flips.data(),
                  sample.batch.step_of(sample.row));
    if (step.words) {
      sample.out<i32>()[i] =
          faulty_word(sample.in<i32>()[i], static_cast<u32>(flips[0]), step.stuck_low[i],
                      step.stuck_high[i], static_cast<i32>(source.length));
      continue;
    }
    put_stream(sample.out<u64>() + i * source.words(), source.length, [&](i64 cycle) {
      const bool bit =
          bit_of(sample.in<u64>() + i * source.words(), cycle) != bit_of(flips.data(), cycle);
      return (bit && step.stuck_low[i] == 0) || step.stuck_high[i] != 0;
    });
  }
}

void execute(const Logic& step, const Sample& sample) {
  put_stream(sample.out<u64>(), step.length, [&](i64 cycle) {
    return (step.table >> symbol_at(sample, step.operands, cycle) & 1) != 0;
  });
}

void execute(const ShiftStream& step, const Sample& sample) {
  put_stream(sample.out<u64>(), step.length, [&](i64 cycle) {
    return cycle >= step.cycles && bit_of(sample.in<u64>(), cycle - step.cycles);
  });
}

void execute(const Machine& step, const Sample& sample) {
  i64 state = step.first_state;
  put_stream(sample.out<u64>(), step.length, [&](i64 cycle) {
    const i32 entry =
        step.table[(state << step.operands) + symbol_at(sample, step.operands, cycle)];
    state = entry / 2;
    return entry % 2 != 0;
  });
}

}  // namespace bitspike::detail::cpu::scalar
