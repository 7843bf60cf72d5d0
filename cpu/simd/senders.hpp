// Counts to the bits that are sent on, a span at a time. Lanes are senders.
#pragma once

#include "bitspike/cpu/simd/rails.hpp"

namespace bitspike::detail::cpu::simd {

static void add_span(const u32* __restrict spans, i32 weight, i64 senders, SpanCounts& counts) {
  for (int cycle = 0; cycle < span_cycles; ++cycle) {
    BS_VECTOR_LOOP for (i64 i = 0; i < senders; ++i) {
      counts[cycle][i] += static_cast<i32>(0 - (spans[i] >> cycle & 1)) & weight;
    }
  }
}

/// The counts as the senders take them, and zeros up to a whole vector.
template <int in_rails>
static BS_INLINE void signed_counts(const SentSpan& span, const Senders& of, i64 padded,
                                    SpanCounts& out, i32* __restrict largest) {
  const i32 factor = of.rule.factor;
  const auto senders = static_cast<i32>(span.senders);
  for (int cycle = 0; cycle < span.cycles; ++cycle) {
    const i32* counts = span.counts[cycle];
    BS_VECTOR_LOOP for (i32 i = 0; i < padded; ++i) {
      const u32 both =
          in_rails == 2 ? static_cast<u32>(counts[2 * i]) - counts[2 * i + 1] : counts[i];
      const auto count =
          static_cast<i32>((factor * both - of.offsets[i]) & (i < senders ? ~0U : 0));
      out[cycle][i] = count;
      largest[i] = larger(largest[i], larger(count, -count));
    }
  }
}

static i64 send_by_rule(const SentSpan& span, Senders& of, i64 first, i64 end) {
  i64 overflows = 0;
  for (i64 i = first; i < end; ++i) {
    of.ones[i] = of.minus_ones[i] = 0;
    for (int cycle = 0; cycle < span.cycles; ++cycle) {
      const SenderState now = send_scaled(of.rule, of.scales[i], of.held[i], span.counts[cycle][i]);
      of.held[i] = now.held;
      overflows += now.overflowed;
      of.ones[i] |= now.sent > 0 ? 1U << cycle : 0;
      of.minus_ones[i] |= now.sent < 0 ? 1U << cycle : 0;
    }
  }
  return overflows;
}

template <class Simd>
static i64 send_through_adders(const SentSpan& span, Senders& of, const i32* largest) {
  using Ints = Vector<i32, Simd::lanes>;
  constexpr int lanes = Simd::lanes;
  static constexpr i32 no_others[lanes] = {};
  AdderVector vectors[most_senders / lanes];
  // The lanes past the last sender must not overflow.
  double last_addends[lanes] = {};
  i64 count = 0, overflows = 0;
  for (i64 at = 0; at < span.senders; at += lanes) {
    const i64 own = smaller<i64>(lanes, span.senders - at);
    if (Simd::signs(load<Ints>(of.exact + at) - load<Ints>(largest + at)) != 0) {
      overflows += send_by_rule(span, of, at, at + own);
      continue;
    }
    for (i64 i = 0; own < lanes && i < own; ++i) last_addends[i] = of.addends[at + i];
    vectors[count++] = {span.counts[0] + at, no_others,
                        of.factors + at,     own < lanes ? last_addends : of.addends + at,
                        of.held + at,        of.ones + at,
                        of.minus_ones + at};
  }
  NeuronKind kind = {};
  kind.bits = of.rule.bits;
  kind.wraps = of.rule.wraps;
  kind.two_sided = of.rule.out_rails == 2 ? 1 : 0;
  return overflows + run_adders<Simd>({vectors, count, most_senders, 0, span.cycles, kind,
                                       of.rule.threshold, of.rule.lowest});
}

/// `move_index` and `send_by_entry` in every lane.
template <class Simd, int ways>
static BS_INLINE void send_through_table(const SentSpan& span, Senders& of, i64 first) {
  using Ints = Vector<i32, Simd::lanes>;
  using Words = typename Simd::Words;
  constexpr int lanes = Simd::lanes;
  const Ints reach = Ints{} + of.rule.reach, last = Ints{} + of.rule.last;
  const i32* table = of.table;
  Ints held[ways], whole[ways];
  Words part[ways], phase[ways], ones[ways] = {}, zeros[ways] = {};
  BS_UNROLL for (int i = 0; i < ways; ++i) {
    for (int lane = 0; lane < lanes; ++lane) {
      const i64 bias = of.scales[(first + i) * lanes + lane].bias;
      whole[i][lane] = static_cast<i32>(bias >> 16);
      part[i][lane] = bias & 0xFFFF;
    }
    phase[i] = part[i] * static_cast<u32>(span.first_cycle);
    held[i] = load<Ints>(of.held + (first + i) * lanes);
  }
  for (int cycle = 0; cycle < span.cycles; ++cycle) {
    BS_UNROLL for (int i = 0; i < ways; ++i) {
      phase[i] = (phase[i] & 0xFFFF) + part[i];
      const Ints count =
          load<Ints>(span.counts[cycle] + (first + i) * lanes) + whole[i] + (Ints)(phase[i] >> 16);
      const Ints index = held[i] + smaller(larger(count, -reach), reach);
      const Ints entry = Simd::gather(table, smaller(larger(index, Ints{}), last));
      held[i] = entry >> 2;
      ones[i] |= (Words)(entry >> 1 & 1) << cycle;
      zeros[i] |= (Words)(entry & 1) << cycle;
    }
  }
  BS_UNROLL for (int i = 0; i < ways; ++i) {
    const i64 at = (first + i) * lanes;
    store(of.held + at, held[i]);
    store(of.ones + at, ones[i]);
    store(of.minus_ones + at, ~(ones[i] | zeros[i]) & ~0U >> (span_cycles - span.cycles));
  }
}

static void pack_bits(const SentSpan& span, u32* __restrict ones) {
  const i64 senders = span.senders;
  for (i64 i = 0; i < senders; ++i) ones[i] = 0;
  for (int cycle = 0; cycle < span.cycles; ++cycle) {
    BS_VECTOR_LOOP for (i64 i = 0; i < senders; ++i) {
      ones[i] |= static_cast<u32>(span.counts[cycle][i]) << cycle;
    }
  }
}

template <class Simd>
static i64 send_span(const SentSpan& span, Senders& of) {
  if (of.rule.kind == sends_bits) {
    pack_bits(span, of.ones);
    return 0;
  }
  const i64 vectors = (span.senders + Simd::lanes - 1) / Simd::lanes;
  alignas(64) SpanCounts counts;
  alignas(64) i32 largest[most_senders] = {};
  as_constant<2>(of.rule.in_rails - 1, [&]<int more>(Constant<more>) {
    signed_counts<more + 1>(span, of, vectors * Simd::lanes, counts, largest);
  });
  const SentSpan own{counts, span.senders, span.first_cycle, span.cycles};
  if (of.rule.kind == sends_scaled) return send_through_adders<Simd>(own, of, largest);
  in_pieces<4>(0, vectors, [&]<int ways>(i64 first, Constant<ways>) {
    send_through_table<Simd, ways>(own, of, first);
  });
  return 0;
}

}  // namespace bitspike::detail::cpu::simd
