// Adds counts from a table to all the outputs that an input reaches.
#pragma once

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

/// Calls `add(tap offset, sums)` for each run of one hit.
template <class Sum, class Add>
static BS_INLINE void for_each_run(const Scatter& job, const Hit& hit, const Add& add) {
  const Reach* rows_end = job.rows.reaches + job.rows.starts[hit.row + 1];
  const Reach* rows = job.rows.reaches + job.rows.starts[hit.row];
  const Reach* columns_end = job.columns.reaches + job.columns.starts[hit.column + 1];
  for (const Reach* x = job.columns.reaches + job.columns.starts[hit.column]; x != columns_end;
       ++x) {
    const i64 tap = x->tap;
    Sum* sums = static_cast<Sum*>(job.sums) + x->sum;
    for (const Reach* y = rows; y != rows_end; ++y) add(tap + y->tap, sums + y->sum);
  }
}

static BS_INLINE const i16* row_of_counts(const Scatter& job, const Hit& hit) {
  return job.counts + hit.channel * job.channel_stride +
         __builtin_abs(hit.level) * job.level_stride;
}

/// `pieces` is the number of vectors in a run, or 0 if that is not known at compile time.
template <class Sum, int lanes, int pieces>
static void scatter_runs(const Scatter& shared) {
  using Sums = Vector<Sum, lanes>;
  using Counts = Vector<i16, lanes>;
  const Scatter job = shared;
  const i64 run = pieces > 0 ? pieces * lanes : job.run;
  // Rows are far apart in a table that is larger than the inner caches.
  const i64 fetched = smaller<i64>(job.level_stride, 512);
  const i64 ahead = 2 + 1024 / (fetched + 32);
  for (i64 index = 0; index < job.hit_count; ++index) {
    const i16* coming = row_of_counts(job, job.hits[smaller(index + ahead, job.hit_count - 1)]);
    for (i64 at = 0; at < fetched; at += 32) __builtin_prefetch(coming + at);
    __builtin_prefetch(coming + fetched - 1);

    const Hit hit = job.hits[index];
    const i16* counts = row_of_counts(job, hit);
    const Counts sign = hit.level < 0 ? Counts{} - 1 : Counts{} + 1;
    for_each_run<Sum>(job, hit, [&](i64 tap, Sum* sums) {
      for (i64 at = 0; at < run; at += lanes) {
        const Counts terms = load<Counts>(counts + tap + at) * sign;
        store(sums + at, load<Sums>(sums + at) + __builtin_convertvector(terms, Sums));
      }
    });
  }
}

template <class Sum, int lanes>
static void scatter(const Scatter& job) {
  if constexpr (lanes > count_multiple) {
    if (job.run % lanes != 0) return scatter<Sum, lanes / 2>(job);
  }
  switch (job.run / lanes) {
    case 3:
      return scatter_runs<Sum, lanes, 3>(job);
    case 5:
      return scatter_runs<Sum, lanes, 5>(job);
    default:
      return scatter_runs<Sum, lanes, 0>(job);
  }
}

template <class Simd>
static void scatter_level_pairs(const Scatter& shared) {
  const Scatter job = shared;
  for (i64 index = 0; index < job.hit_count; ++index) {
    const Hit hit = job.hits[index];
    const i16* counts = job.counts + __builtin_abs(hit.level) * job.level_stride;
    const i16* weights = job.weights + hit.channel * job.channel_stride;
    for_each_run<i32>(job, hit, [&](i64 tap, i32* sums) {
      using Ints = Vector<i32, Simd::lanes>;
      for (i64 at = 0; at < job.run; at += Simd::lanes) {
        const Ints levels = Simd::widen(weights + tap + at);
        const Ints found = Simd::gather(counts, levels < 0 ? -levels : levels);
        store(sums + at, load<Ints>(sums + at) + ((levels ^ hit.level) < 0 ? -found : found));
      }
    });
  }
}

/// `level` times one cycle of the weights from `at` on.
template <bool encoded, class Shorts>
static BS_INLINE Shorts cycle_terms(const i16* weights, const Cycle& cycle, i64 at, i32 level) {
  const auto levels = loaded_once(load<Shorts>(weights + at));
  const Shorts factor = Shorts{} + static_cast<i16>(level);
  if constexpr (encoded) {
    const auto mask = static_cast<i16>(cycle.mask);
    return (load<Shorts>(cycle.bits + at) & mask) == mask ? levels * factor : 0;
  } else {
    const auto below = static_cast<i16>(-cycle.number);
    return (levels > cycle.number ? factor : 0) - (levels < below ? factor : 0);
  }
}

/// All hits of a dense layer reach the same sums, which stay in registers.
template <bool encoded, int lanes>
static void add_cycle(const Scatter& job, const Cycle& cycle) {
  using Shorts = Vector<i16, lanes>;
  constexpr i64 ahead = 8, line = 32;
  in_pieces<4>(0, job.run / lanes, [&]<int vectors>(i64 piece, Constant<vectors>) {
    const auto place = [&](i64 hit) { return job.hits[hit].channel * job.run + piece * lanes; };
    Shorts sums[vectors] = {};
    for (i64 index = 0; index < job.hit_count; ++index) {
      const i64 coming = place(smaller(index + ahead, job.hit_count - 1));
      BS_UNROLL for (i64 at = 0; at < vectors * lanes; at += line) {
        __builtin_prefetch(job.weights + coming + at);
        if constexpr (encoded) __builtin_prefetch(cycle.bits + coming + at);
      }
      BS_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[v] += cycle_terms<encoded, Shorts>(job.weights, cycle, place(index) + v * lanes,
                                                job.hits[index].level);
      }
    }
    BS_UNROLL for (int v = 0; v < vectors; ++v) {
      store(static_cast<i16*>(job.sums) + (piece + v) * lanes, sums[v]);
    }
  });
}

template <bool encoded, int lanes>
static void scatter_cycle(const Scatter& shared, Cycle cycle, bool dense) {
  if constexpr (lanes > count_multiple) {
    if (shared.run % lanes != 0) return scatter_cycle<encoded, lanes / 2>(shared, cycle, dense);
  }
  if (dense) return add_cycle<encoded, lanes>(shared, cycle);
  using Shorts = Vector<i16, lanes>;
  const Scatter job = shared;
  const Cycle now = cycle;
  for (i64 index = 0; index < job.hit_count; ++index) {
    const Hit hit = job.hits[index];
    const i64 first = hit.channel * job.channel_stride;
    for_each_run<i16>(job, hit, [&](i64 tap, i16* sums) {
      for (i64 at = 0; at < job.run; at += lanes) {
        store(sums + at,
              load<Shorts>(sums + at) +
                  cycle_terms<encoded, Shorts>(job.weights, now, first + tap + at, hit.level));
      }
    });
  }
}

template <class Simd, class Sum>
static void collect(const Collect& shared) {
  const Collect job = shared;
  for (i64 pixel = 0; pixel < job.pixels; ++pixel) {
    const Sum* sums = static_cast<const Sum*>(job.sums) - pixel * job.width;
    i32* out = job.out + pixel * job.stride;
    in_pieces<Simd::lanes>(0, job.filters, [&]<int size>(i64 at, Constant<size>) {
      using Ints = Vector<i32, size>;
      const Ints found = __builtin_convertvector(load<Vector<Sum, size>>(sums + at), Ints);
      store(out + at, job.add ? load<Ints>(out + at) + found : found);
    });
  }
}

}  // namespace bitspike::detail::cpu::simd
