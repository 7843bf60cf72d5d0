// The layers of a streaming design, a block of 32 cycles at a time. Lanes are filters or channels.
#pragma once

#include <utility>

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

template <class Simd>
constexpr bool has_many_registers = Simd::bit_rows > 2;

/// Of a square of 32 words: swaps the two blocks of this width that lie off each diagonal.
template <int width, class Words, int... lane>
static BS_INLINE void swap_blocks(Words* square, std::integer_sequence<int, lane...> /*lanes*/) {
  constexpr int lanes = sizeof...(lane), apart = width / lanes;
  constexpr u32 low = ~0U / ((1U << width) + 1);
  BS_UNROLL for (int i = 0; i < 32 / lanes; ++i) {
    const Words own = square[i];
    if constexpr (apart == 0) {
      const Words other = __builtin_shufflevector(own, own, (lane ^ width)...);
      const Words moved = __builtin_shufflevector(other << width, other >> width,
                                                  ((lane & width) != 0 ? lanes + lane : lane)...);
      square[i] = own ^ ((own ^ moved) & Words{((lane & width) != 0 ? low : ~low)...});
    } else if ((i & apart) == 0) {
      const Words differ = (own >> width ^ square[i | apart]) & low;
      square[i] ^= differ << width;
      square[i | apart] ^= differ;
    }
  }
  if constexpr (width > 1) swap_blocks<width / 2>(square, std::integer_sequence<int, lane...>{});
}

template <class Simd>
static void turn_squares(u32* words, i64 squares) {
  using Words = typename Simd::Words;
  constexpr int lanes = Simd::lanes;
  for (; squares > 0; --squares, words += 32) {
    Words square[32 / lanes];
    BS_UNROLL for (int i = 0; i < 32 / lanes; ++i) square[i] = load<Words>(words + i * lanes);
    swap_blocks<16>(square, std::make_integer_sequence<int, lanes>{});
    BS_UNROLL for (int i = 0; i < 32 / lanes; ++i) store(words + i * lanes, square[i]);
  }
}

/// So many words of one cycle.
template <class Simd, int rows, int vectors>
static BS_INLINE void count_words(const u32* window, i64 row_words, const u32* weights,
                                  const u32* signs, i64 words, bool adds, i32* counts) {
  using Words = typename Simd::Words;
  using Counter = typename Simd::Counter;
  constexpr int lanes = Simd::lanes, width = vectors * lanes;
  // Where each vector is a line of its own, the processor's prefetching falls behind.
  constexpr int prefetched_words = 512;
  Counter counters[rows][vectors] = {};
  const auto advance = [&](const auto& count) BS_INLINE_LAMBDA {
    BS_UNROLL for (int v = 0; v < vectors; ++v) {
      if constexpr (lanes == 16) __builtin_prefetch(weights + v * lanes + prefetched_words);
      const auto bits = load<Words>(weights + v * lanes), negative = load<Words>(signs + v * lanes);
      BS_UNROLL for (int r = 0; r < rows; ++r) {
        count(counters[r][v], Simd::as_gate((window[r * row_words] & bits) ^ negative));
      }
    }
    window += 32;
    weights += width;
    signs += width;
  };
  const auto finish = [&]() BS_INLINE_LAMBDA {
    for (i64 rest = words % Counter::phases; rest > 0; --rest) {
      advance([](Counter& counter, Words bits) { counter.add_single(bits); });
    }
    BS_UNROLL for (int i = 0; i < rows * vectors; ++i) {
      i32* to = counts + i / vectors * 32 * width + i % vectors * lanes;
      const Words total = counters[i / vectors][i % vectors].total();
      store(to, adds ? load<Words>(to) + total : total);
    }
  };
  // Apart, so that the compiler sees how little of a counter a first layer uses.
  if (words < Counter::phases) return finish();
  for (i64 rounds = words / Counter::phases; rounds > 0; --rounds) {
    BS_UNROLL for (int phase = 0; phase < Counter::phases; ++phase) {
      advance([phase](Counter& counter, Words bits) { counter.add(bits, phase); });
    }
  }
  finish();
}

template <class Simd, int vectors>
static void count_cycles(const StreamPanel& shared, i32* counts) {
  constexpr int width = vectors * Simd::lanes;
  constexpr i64 capacity = Simd::Counter::capacity;
  const StreamPanel job = shared;
  in_pieces<Simd::bit_rows / vectors>(0, job.rows, [&]<int rows>(i64 row, Constant<rows>) {
    for (i64 first = 0; first < job.words; first += capacity) {
      i64 cycle = job.first_cycle;
      for (int step = 0; step < job.cycles; ++step) {
        count_words<Simd, rows, vectors>(
            job.windows + (row * job.words + first) * 32 + step, 32 * job.words,
            job.table + (cycle * job.words + first) * width, job.signs + first * width,
            smaller(capacity, job.words - first), first > 0, counts + (row * 32 + step) * width);
        if (++cycle == job.length) cycle = 0;
      }
    }
  });
}

/// `step_int_neuron`, as far as a counter-adder needs it. Each cycle waits for the one before, so
/// several vectors go side by side.
template <class Simd, int ways, bool two_sided, bool wraps>
static Vector<i32, Simd::lanes> add_cycles(const AdderBlock& shared, const AdderVector* vectors) {
  using Ints = Vector<i32, Simd::lanes>;
  using Words = typename Simd::Words;
  AdderBlock job = shared;
  job.kind.wraps = wraps;
  const Ints below = Ints{} + (job.threshold - 1);
  Ints held[ways], overflows = {};
  Words ones[ways] = {}, minus_ones[ways] = {}, bit = Words{} + 1;
  BS_UNROLL for (int i = 0; i < ways; ++i) held[i] = load<Ints>(vectors[i].held);
  for (i64 step = 0; step < job.cycles; ++step, bit += bit) {
    BS_UNROLL for (int i = 0; i < ways; ++i) {
      const AdderVector& own = vectors[i];
      const Ints sums = load<Ints>(own.counts + step * job.counts_step) -
                        load<Ints>(own.others + step * job.others_step);
      const Ints exact = held[i] + Simd::rounded(sums, own.factors, own.offsets);
      const Ints kept = held_in_neurons(job.kind, exact);
      overflows = kept != exact ? overflows + 1 : overflows;
      ones[i] = kept > below ? ones[i] | bit : ones[i];
      held[i] = kept > below ? kept - job.threshold : kept;
      if constexpr (two_sided) {
        minus_ones[i] = kept < -below ? minus_ones[i] | bit : minus_ones[i];
        held[i] = kept < -below ? kept + job.threshold : held[i];
      }
      held[i] = larger(held[i], Ints{} + job.floor);
    }
  }
  BS_UNROLL for (int i = 0; i < ways; ++i) {
    store(vectors[i].held, held[i]);
    store(vectors[i].ones, ones[i]);
    if constexpr (two_sided) store(vectors[i].minus_ones, minus_ones[i]);
  }
  return overflows;
}

template <class Simd>
static i64 run_adders(const AdderBlock& job) {
  Vector<i32, Simd::lanes> overflows = {};
  as_constant<4>(2 * job.kind.two_sided + job.kind.wraps, [&]<int kind>(Constant<kind>) {
    in_pieces<has_many_registers<Simd> ? 4 : 2>(
        0, job.count, [&]<int ways>(i64 first, Constant<ways>) {
          overflows +=
              add_cycles<Simd, ways, kind / 2 != 0, kind % 2 != 0>(job, job.vectors + first);
        });
  });
  i64 total = 0;
  for (int lane = 0; lane < Simd::lanes; ++lane) total += overflows[lane];
  return total;
}

template <class Simd>
static void running_maximum(const PooledRails& shared) {
  const PooledRails job = shared;
  in_pieces<Simd::lanes>(0, job.channels, [&]<int size>(i64 channel, Constant<size>) {
    using Ints = Vector<i32, size>;
    using Words = Vector<u32, size>;
    Ints largest[1 + 32];
    for (Ints& each : largest) each = load<Ints>(job.counts + job.taps[0] + channel) - 32;
    for (i64 tap = 0; tap < job.tap_count; ++tap) {
      const i64 at = job.taps[tap] + channel;
      auto count = load<Ints>(job.counts + at), ones = load<Ints>(job.ones + at);
      Ints minus_ones = job.minus_ones != nullptr ? load<Ints>(job.minus_ones + at) : Ints{};
      for (Ints& each : largest) {
        each = larger(each, count);
        count += (ones & 1) - (minus_ones & 1);
        ones >>= 1;
        minus_ones >>= 1;
      }
    }
    Words rises = {}, falls = {};
    for (int step = 32; step > 0; --step) {
      rises += rises + ((Words)(largest[step - 1] - largest[step]) >> 31);
      falls += falls + ((Words)(largest[step] - largest[step - 1]) >> 31);
    }
    store(job.rises + channel, rises);
    if (job.minus_ones != nullptr) store(job.falls + channel, falls);
  });
}

static void add_ones(const u32* words, i32 sign, i64 count, i32* __restrict counts) {
  for (i64 i = 0; i < count; ++i) counts[i] += sign * __builtin_popcount(words[i]);
}

template <class Simd>
static constexpr RailKernels rail_kernels() {
  return {.turn = turn_squares<Simd>,
          .count = {count_cycles<Simd, 1>, count_cycles<Simd, 2>},
          .prefers_two_vectors = has_many_registers<Simd>,
          .add = run_adders<Simd>,
          .maximum = running_maximum<Simd>,
          .add_ones = add_ones};
}

}  // namespace bitspike::detail::cpu::simd
