// The drivers of the circuits on streams.

#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// `circuit(operands, out, streams)` may leave any bits past the length. An operand that the step
/// lacks repeats the first.
template <class Kind, class Circuit>
std::unique_ptr<Kernel> circuit_kernel(const Kind& step, double word_seconds,
                                       const Circuit& circuit) {
  const i64 length = step.length, words = words_for(length);
  const auto task = [=](const Batch& batch, Range streams, const Buffer& result) {
    const i64 piece = 8 * ceil_div(256, words);
    for (i64 first = streams.first; first < streams.end(); first += piece) {
      const u64* in[3];
      for (int j = 0; j < 3; ++j) {
        in[j] = operand<u64>(batch, j < std::ssize(batch.operands) ? j : 0) + first * words;
      }
      u64* out = elements<u64>(result) + first * words;
      const i64 count = std::min(piece, streams.end() - first);
      circuit(in, out, count);
      clear_tails(out, count, words, length);
    }
  };
  return std::make_unique<UnitKernel>(step, step.streams, word_seconds * static_cast<double>(words),
                                      task);
}

/// A machine that takes several cycles at a time.
class StridingMachine {
 public:
  explicit StridingMachine(const Machine& step)
      : words_(words_for(step.length)), operands_(step.operands), table_(step) {}

  void operator()(const u64* const* in, u64* out, i64 streams) const {
    // Each look-up waits for the one before, so several streams go side by side.
    constexpr int together = 4;
    i64 first = 0;
    for (; first + together <= streams; first += together) run<together>(in, out, first);
    for (; first < streams; ++first) run<1>(in, out, first);
  }

  double word_seconds() const { return 1.5e-9 * 64 / table_.cycles; }

 private:
  template <int streams>
  void run(const u64* const* in, u64* out, i64 first) const {
    const int cycles = table_.cycles;
    const u64 mask = (1U << cycles) - 1;
    const u32 symbols = (1U << cycles * operands_) - 1;
    u32 rows[streams];
    std::ranges::fill(rows, table_.first_row);
    for (i64 word = first * words_; word < (first + 1) * words_; ++word) {
      u64 outputs[streams] = {};
      for (int cycle = 0; cycle < 64; cycle += cycles) {
        for (int i = 0; i < streams; ++i) {
          const auto bits = [&](int j) { return in[j][word + i * words_] >> cycle & mask; };
          const u64 others = operands_ > 1 ? (bits(1) | bits(2) << cycles) << cycles & symbols : 0;
          const u32 entry = table_.entries[rows[i] + (bits(0) | others)];
          rows[i] = entry >> 8;
          outputs[i] |= u64{entry & 0xFF} << cycle;
        }
      }
      for (int i = 0; i < streams; ++i) out[word + i * words_] = outputs[i];
    }
  }

  i64 words_;
  int operands_;
  StridingTable table_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Logic& step) {
  const i64 words = words_for(step.length);
  u32 table = 0;
  for (int k = 0; k < 8; ++k) table |= (step.table >> k % (1 << step.operands) & 1) << k;
  return circuit_kernel(step, 4 * element_seconds,
                        [=, &isa](const u64* const* in, u64* out, i64 streams) {
                          isa.gates.logic(table, in, out, streams * words);
                        });
}

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const ShiftStream& step) {
  const i64 words = words_for(step.length), skipped = step.cycles / 64, shift = step.cycles % 64;
  const auto circuit = [=](const u64* const* in, u64* out, i64 streams) {
    // All streams move as one. Then each loses what it got from the one before.
    const u64* from = in[0];
    if (skipped < words) out[skipped] = from[0] << shift;
    std::transform(from + 1, from + std::max<i64>(streams * words - skipped, 1), from,
                   out + std::min(skipped + 1, streams * words), [shift](u64 own, u64 before) {
                     return own << shift | before >> 1 >> (63 - shift);
                   });
    for (; streams > 0; --streams, out += words) {
      std::fill_n(out, skipped, 0);
      if (skipped < words) out[skipped] &= ~u64{0} << shift;
    }
  };
  return circuit_kernel(step, 4 * element_seconds, circuit);
}

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const Machine& step) {
  const StridingMachine machine(step);
  return circuit_kernel(step, machine.word_seconds(), machine);
}

}  // namespace bitspike::detail::cpu
