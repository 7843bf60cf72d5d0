// The adders of `GateConv`.
#pragma once

#include "bitspike/core/rules/gates.h"
#include "bitspike/cpu/simd/terms.hpp"

namespace bitspike::detail::cpu::simd {

/// Adds the ones of `count` terms, times 2^`shift`, to the sums of the tile that starts at `row`.
template <class Simd>
static void count_terms(const GateTile& tile, i64 row, const TermRows<Simd>* terms, i64 count,
                        int shift = 0) {
  using Counter = typename Simd::Counter;
  static_assert(held_terms<Simd> <= Counter::capacity);
  BS_NO_UNROLL for (i64 r = 0, rows = rows_from(tile, row); r < rows; ++r) {
    Counter counter = {};
    i64 term = 0;
    for (; term + 4 <= count; term += 4) {
      BS_UNROLL for (int i = 0; i < 4; ++i) {
        counter.add(Simd::as_gate(terms[term + i][r]), i % Counter::phases);
      }
    }
    for (; term < count; ++term) counter.add_single(Simd::as_gate(terms[term][r]));
    i32* sums = tile.sums + (row + r) * Simd::lanes;
    store(sums, load<typename Simd::Words>(sums) + (counter.total() << shift));
  }
}

template <class Simd>
static void add_terms(const GateTile& tile) {
  TermRows<Simd> terms[held_terms<Simd>];
  const i64 total = term_count(tile), at_once = terms_at_once<Simd>(tile);
  for (i64 row = 0; row < tile.row_count; row += gate_rows) {
    i64 held = 0;
    for (i64 span = 0; span < tile.spans; ++span) {
      for (i64 first = 0; first < total; first += at_once) {
        const i64 count = smaller(at_once, total - first);
        if (held + count > held_terms<Simd>) {
          count_terms<Simd>(tile, row, terms, held);
          held = 0;
        }
        make_terms<Simd>(tile, {row, span, first, count}, terms + held);
        held += count;
      }
    }
    count_terms<Simd>(tile, row, terms, held);
  }
}

template <class Simd>
static void add_prefixes(const GateTile& tile, const u32* before) {
  using Words = typename Simd::Words;
  TermRows<Simd> terms[held_terms<Simd>];
  for (i64 first = 0; first < tile.step_count; first += held_terms<Simd>) {
    const i64 count = smaller<i64>(held_terms<Simd>, tile.step_count - first);
    for (i64 row = 0; row < tile.row_count; row += gate_rows) {
      BS_NO_UNROLL for (i64 r = 0, rows = rows_from(tile, row); r < rows; ++r) {
        const u32* inputs = inputs_of(tile, row + r, 0);
        i32* sums = tile.sums + (row + r) * Simd::lanes;
        auto sum = load<Words>(sums);
        for (i64 step = first; step < first + count; ++step) {
          const auto& input = *reinterpret_cast<const Prefix*>(inputs + tile.steps[step]);
          const i64 at = input.span + step * Simd::lanes;
          sum += load<Words>(before + at);
          terms[step - first][r] = load<Words>(tile.panel + at) & input.mask;
        }
        store(sums, sum);
      }
      count_terms<Simd>(tile, row, terms, count);
    }
  }
}

/// Adds 2^`planes` terms of row `r` to a counter with a plane for each bit. Returns the carry.
template <int planes, class Words>
static BS_INLINE Words add_to_planes(Words* counter, const Words (*terms)[gate_rows], i64 r) {
  if constexpr (planes == 0) {
    return (*terms)[r];
  } else {
    const Words first = add_to_planes<planes - 1>(counter, terms, r);
    const Words second = add_to_planes<planes - 1>(counter, terms + (1 << (planes - 1)), r);
    return add_to(counter[planes - 1], first, second);
  }
}

/// Adds the terms of each cycle of a span to `planes`, which hold the counts bit by bit.
template <class Simd>
static BS_INLINE void count_cycles(const GateTile& tile, i64 row, i64 span, TermRows<Simd>* planes,
                                   int bits) {
  using Words = typename Simd::Words;
  constexpr int low_bits = 4, round = 1 << low_bits;
  TermRows<Simd> terms[held_terms<Simd>];
  const i64 total = term_count(tile), at_once = terms_at_once<Simd>(tile);
  for (i64 first = 0; first < total; first += at_once) {
    const i64 count = smaller(at_once, total - first);
    make_terms<Simd>(tile, {row, span, first, count}, terms);
    __builtin_memset(terms + count, 0, (-count & (round - 1)) * sizeof *terms);
    BS_NO_UNROLL for (i64 r = 0, rows = rows_from(tile, row); r < rows; ++r) {
      Words low[low_bits];
      BS_UNROLL for (int bit = 0; bit < low_bits; ++bit) low[bit] = planes[bit][r];
      for (i64 term = 0; term < count; term += round) {
        Words carry = add_to_planes<low_bits>(low, terms + term, r);
        for (int bit = low_bits; bit < bits; ++bit) carry = add_to(planes[bit][r], carry, Words{});
      }
      BS_UNROLL for (int bit = 0; bit < low_bits; ++bit) planes[bit][r] = low[bit];
    }
  }
}

/// From a line for each cycle to a lane for each filter.
template <class Simd>
static BS_INLINE void lines_to_lanes(typename Simd::Words& vector) {
  const auto lines = vector;
  BS_UNROLL for (int lane = 0; lane < Simd::lanes; ++lane) {
    store(reinterpret_cast<u32*>(&vector) + lane, Simd::cycles_of(lines, lane));
  }
}

/// Transposes each square of `width` bits. The count of cycle t is then the field that starts at
/// bit t - t % width of plane t % width.
template <class Simd>
static BS_INLINE void planes_to_fields(TermRows<Simd>* planes, int width) {
  BS_UNROLL for (int level = 0; level < 5; ++level) {
    const int apart = 1 << level;
    for (int upper = apart; upper < width; upper = (upper + 1) | apart) {
      BS_NO_UNROLL for (int r = 0; r < gate_rows; ++r) {
        exchange_bits(planes[upper - apart][r], planes[upper][r], level);
      }
    }
  }
}

/// Takes the tile that starts at `row` through the cycles of one span.
template <class Simd>
static BS_INLINE void scan_cycles(const GateTile& tile, const CycleAdder& adder, i64 row, i64 span,
                                  const TermRows<Simd>* fields, int width) {
  constexpr int lanes = Simd::lanes;
  const i64 rows = rows_from(tile, row);
  const i64 first = (tile.first_span + span) * span_cycles;
  const int cycles = smaller<i64>(span_cycles, adder.length - first);
  const i32 scale = adder.scale, bound = adder.bound;
  const i64 scanned = scale > 0 ? rows : 0, passed = scale > 0 ? 0 : rows * lanes;
  alignas(64) SpanCounts results;
  const u32 mask = ~0U >> (32 - width);
  i32 *sums = tile.sums + row * lanes, *doubled = adder.doubled + row * lanes,
      *saturated = adder.saturated + row * lanes;
  for (int cycle = 0; cycle < cycles; ++cycle) {
    const auto* counts = reinterpret_cast<const u32*>(fields[cycle & (width - 1)]);
    const int shift = cycle & -width;
    BS_NO_UNROLL for (i64 r = 0; r < scanned; ++r) {
      const i32 offset = adder.offsets[row + r];
      BS_VECTOR_LOOP for (int lane = 0; lane < lanes; ++lane) {
        const i64 i = r * lanes + lane;
        const CounterAdderState now = step_counter_adder(
            {doubled[i], 0, saturated[i]}, counts[i] >> shift & mask, offset, scale, bound);
        doubled[i] = now.doubled;
        saturated[i] = now.saturated;
        sums[i] += results[cycle][i] = now.output;
      }
    }
    BS_VECTOR_LOOP for (i64 i = 0; i < passed; ++i) results[cycle][i] = counts[i] >> shift & mask;
  }
  if (adder.take != nullptr) adder.take(adder.taker, row, tile.first_span + span, results);
}

template <class Simd>
static void add_cycles(const GateTile& tile, const CycleAdder& adder) {
  const int bits = 64 - __builtin_clzll(term_count(tile) + 1);
  int width = 4;
  while (width < bits) width *= 2;
  TermRows<Simd> planes[32];
  for (i64 span = 0; span < tile.spans; ++span) {
    for (i64 row = 0; row < tile.row_count; row += gate_rows) {
      __builtin_memset(planes, 0, width * sizeof *planes);
      count_cycles<Simd>(tile, row, span, planes, bits);
      const i64 rows = rows_from(tile, row);
      for (int bit = 0; tile.conditional && bit < bits; ++bit) {
        BS_NO_UNROLL for (i64 r = 0; r < rows; ++r) lines_to_lanes<Simd>(planes[bit][r]);
      }
      if (adder.scale == 0 && adder.take == nullptr) {
        for (int bit = 0; bit < bits; ++bit) count_terms<Simd>(tile, row, planes + bit, 1, bit);
        continue;
      }
      for (i64 r = 0; adder.bias != nullptr && r < rows; ++r) {
        using Words = typename Simd::Words;
        auto carry = load<Words>(adder.bias + (tile.first_span + span) * Simd::lanes);
        for (int bit = 0; bit < bits; ++bit) carry = add_to(planes[bit][r], carry, Words{});
      }
      planes_to_fields<Simd>(planes, width);
      scan_cycles<Simd>(tile, adder, row, span, planes, width);
    }
  }
}

}  // namespace bitspike::detail::cpu::simd
