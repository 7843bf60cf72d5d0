// The layers of a streaming design, a block of 32 cycles at a time. Lanes are filters or channels.
#pragma once

#include <utility>

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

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
  Counter counters[rows][vectors] = {};
  const auto advance = [&](const auto& count) BS_INLINE_LAMBDA {
    BS_UNROLL for (int v = 0; v < vectors; ++v) {
      const auto bits = load<Words>(weights + v * lanes), negative = load<Words>(signs + v * lanes);
      BS_UNROLL for (int r = 0; r < rows; ++r) {
        count(counters[r][v], Simd::as_gate((window[r * row_words] & bits) ^ negative));
      }
    }
    window += 32;
    weights += width;
    signs += width;
  };
  for (i64 rounds = words / Counter::phases; rounds > 0; --rounds) {
    BS_UNROLL for (int phase = 0; phase < Counter::phases; ++phase) {
      advance([phase](Counter& counter, Words bits) { counter.add(bits, phase); });
    }
  }
  for (i64 rest = words % Counter::phases; rest > 0; --rest) {
    advance([](Counter& counter, Words bits) { counter.add_single(bits); });
  }
  BS_UNROLL for (int i = 0; i < rows * vectors; ++i) {
    i32* to = counts + i / vectors * 32 * width + i % vectors * lanes;
    const Words total = counters[i / vectors][i % vectors].total();
    store(to, adds ? load<Words>(to) + total : total);
  }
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

template <class Simd>
static void scale_counts(i32* counts, const i32* others, i64 others_step, i64 width, int cycles,
                         const double* factors, const double* offsets) {
  using Ints = Vector<i32, Simd::lanes>;
  for (i64 at = 0; at < width; at += Simd::lanes) {
    for (i64 step = 0; step < cycles; ++step) {
      i32* own = counts + step * width + at;
      const Ints sums = load<Ints>(own) - load<Ints>(others + step * others_step + at);
      store(own, Simd::rounded(sums, factors + at, offsets + at));
    }
  }
}

/// `step_int_neuron`, as far as a counter-adder needs it.
template <class Simd, bool two_sided>
static BS_INLINE i64 add_cycles(const AdderPanel& job) {
  using Ints = Vector<i32, Simd::lanes>;
  using Words = typename Simd::Words;
  Ints overflows = {};
  for (i64 at = 0; at < job.width; at += Simd::lanes) {
    auto held = load<Ints>(job.held + at);
    Words ones = {}, minus_ones = {}, bit = Words{} + 1;
    for (i64 step = 0; step < job.cycles; ++step, bit += bit) {
      const Ints exact = held + load<Ints>(job.levels + step * job.width + at);
      const Ints kept = held_in_neurons(job.kind, exact);
      overflows = kept != exact ? overflows + 1 : overflows;
      ones = kept >= job.threshold ? ones | bit : ones;
      held = kept >= job.threshold ? kept - job.threshold : kept;
      if constexpr (two_sided) {
        minus_ones = kept <= -job.threshold ? minus_ones | bit : minus_ones;
        held = kept <= -job.threshold ? kept + job.threshold : held;
      }
      held = larger(held, Ints{} + job.floor);
    }
    store(job.held + at, held);
    store(job.ones + at, ones);
    store(job.minus_ones + at, minus_ones);
  }
  i64 total = 0;
  for (int lane = 0; lane < Simd::lanes; ++lane) total += overflows[lane];
  return total;
}

template <class Simd>
static i64 run_adders(const AdderPanel& shared) {
  const AdderPanel job = shared;
  return job.kind.two_sided != 0 ? add_cycles<Simd, true>(job) : add_cycles<Simd, false>(job);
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
          .prefers_two_vectors = Simd::bit_rows > 2,
          .scale = scale_counts<Simd>,
          .add = run_adders<Simd>,
          .maximum = running_maximum<Simd>,
          .add_ones = add_ones};
}

}  // namespace bitspike::detail::cpu::simd
