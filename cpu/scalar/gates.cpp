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

void execute(const Generate& step, const Sample& sample) {
  const Source& source = step.source;
  const i64 index = sample.batch.sample_of(sample.row);
  for (i64 i = 0; i < step.streams * step.rails; ++i) {
    const i64 stream = step.rails_first ? i % step.streams : i / step.rails;
    const i64 rail = step.rails_first ? i / step.streams : i % step.rails;
    const i32 level = sample.in<i32>()[stream];
    const i64 start = step.starts.size() > 0 ? step.starts[stream] : source.shared() ? 0 : stream;
    encode_window(source, start + (source.shared() ? index * step.advance : 0),
                  step.rotations.size() > 0 ? step.rotations[stream] : 0, index,
                  relu_level(rail == 0 ? level : -level), sample.out<u64>() + i * source.words(),
                  sample.batch.step_of(sample.row));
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
