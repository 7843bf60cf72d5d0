// What a `GateConv` does with each cycle's results of one panel: it stores them, or sends them on.
#pragma once

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps/streams/senders.hpp"

namespace bitspike::detail::cpu {

class CycleResults {
 public:
  /// `pixels` count through the batch. `held` has a vector for each, and outlives this.
  CycleResults(const Isa& isa, const GateConv& step, const std::optional<SenderBank>& bank,
               const Batch& batch, Range pixels, Range filters, i32* held, const Buffer& result)
      : isa_(isa),
        step_(step),
        batch_(batch),
        pixels_(pixels),
        filters_(filters),
        held_(held),
        result_(result) {
    if (!step.sends || !bank) return;
    const int rails = step.sends->rule.in_rails;
    senders_ =
        bank->senders({filters.first / rails, filters.count / rails}, gate_rows, isa.lanes / rails);
  }

  /// As `CycleAdder` calls it.
  static void take(void* taker, i64 row, i64 span, const SpanCounts& results) {
    CycleResults& self = *static_cast<CycleResults*>(taker);
    const Range rows{row, std::min<i64>(gate_rows, self.pixels_.count - row)};
    if (self.step_.sends) return self.send(*self.step_.sends, rows, span, results);
    self.store(rows, span, results);
  }

 private:
  i64 first_output(i64 row) const {
    return (pixels_.first + row) * step_.shape.filters + filters_.first;
  }

  void store(Range rows, i64 span, const SpanCounts& results) const {
    const SentSpan own = SentSpan::of(results, 0, span, step_.length);
    for (i64 r = 0; r < rows.count; ++r) {
      i32* out =
          elements<i32>(result_) + first_output(rows.first + r) * step_.length + own.first_cycle;
      for (i64 i = 0; i < filters_.count; ++i, out += step_.length) {
        for (int cycle = 0; cycle < own.cycles; ++cycle)
          out[cycle] = results[cycle][r * isa_.lanes + i];
      }
    }
  }

  void send(const Sending& sends, Range rows, i64 span, const SpanCounts& results) {
    const Sender& rule = sends.rule;
    const i64 each = isa_.lanes / rule.in_rails, all = rows.count * each;
    for (i64 r = 0; r < rows.count; ++r) {
      const i64 pixel = (pixels_.first + rows.first + r) % sends.offsets.size();
      std::fill_n(senders_.offsets + r * each, each, sends.offsets[pixel]);
    }
    const i64 kept = rule.kind == sends_bits ? 0 : all;
    std::copy_n(held_ + rows.first * each, kept, senders_.held);
    const i64 overflows = isa_.gates.send(SentSpan::of(results, all, span, step_.length), senders_);
    std::copy_n(senders_.held, kept, held_ + rows.first * each);
    for (i64 r = 0; r < rows.count; ++r) {
      const i64 first = first_output(rows.first + r) / rule.in_rails * rule.out_rails;
      put_sent(senders_, {r * each, filters_.count / rule.in_rails}, span, step_.length,
               elements<u64>(result_) + first * words_for(step_.length));
    }
    if (rule.tally >= 0) add_to_tally(batch_, rule.tally, overflows);
  }

  Senders senders_{};
  const Isa& isa_;
  const GateConv& step_;
  const Batch& batch_;
  Range pixels_, filters_;
  i32* held_;
  const Buffer& result_;
};

}  // namespace bitspike::detail::cpu
