// Adds counts from the tables for short and for long streams. A hit's level is its rank.
#pragma once

#include "bitspike/cpu/simd/scatter.hpp"

namespace bitspike::detail::cpu::simd {

// Counts of short streams, found with byte shuffles. See cpu/steps/streams/table_choice.cpp.

template <class Simd>
static void scatter_shuffled(const Scatter& shared) {
  constexpr int lanes = 2 * Simd::lanes, half = shuffled_filters / 2;
  using Bytes = Vector<std::uint8_t, 2 * lanes>;
  using Shorts = Vector<i16, lanes>;
  using Pairs = Vector<u16, lanes>;
  static constexpr std::uint8_t ones_of_nibbles[] = {0, 1, 1, 2, 1, 2, 2, 3,
                                                     1, 2, 2, 3, 2, 3, 3, 4};
  const auto sixteen = [](const void* bytes) {
    return (Bytes)Simd::template repeat<4>(static_cast<const u32*>(bytes));
  };
  const Bytes ones = sixteen(ones_of_nibbles);
  const Scatter job = shared;
  for (i64 index = 0; index < job.hit_count; ++index) {
    const Hit hit = job.hits[index];
    const auto* row =
        reinterpret_cast<const ShuffledStream*>(job.counts) + __builtin_abs(hit.level);
    const Bytes bits[] = {sixteen(row->bits), sixteen(row->bits + 16)};
    const Bytes before[] = {sixteen(row->ones_before), sixteen(row->ones_before + 16)};
    const i16* weights = job.weights + hit.channel * job.channel_stride;
    const auto add = [&]<int sign>(Constant<sign>) {
      for_each_run<i16>(job, hit, [&](i64 tap, i16* sums) BS_INLINE_LAMBDA {
        for (i64 block = 0; block < job.run; block += shuffled_filters) {
          BS_UNROLL for (i64 at = block; at < block + half; at += lanes) {
            const auto places = loaded_once(load<Bytes>(weights + tap + at));
            const auto at_places = [&](const Bytes* table) {
              return Simd::shuffle(table[0], places) | Simd::shuffle(table[1], places ^ 0x80);
            };
            const Bytes last = at_places(bits) & load<Bytes>(weights + tap + at + half);
            const auto rest =
                (Pairs)(Simd::shuffle(ones, last & 15) + Simd::shuffle(ones, last >> 4));
            const auto whole = (Pairs)at_places(before);
            // A count of 256 does not fit a byte, so the parts meet in 16 bits.
            const auto add_to_sums = [&](i16* to, Pairs count, Pairs with_sign_on_top) {
              const Shorts terms = (Shorts)count * ((Shorts)with_sign_on_top >> 14);
              store(to, sign > 0 ? load<Shorts>(to) + terms : load<Shorts>(to) - terms);
            };
            add_to_sums(sums + at, (whole & 0xFF) + (rest & 0xFF), (Pairs)places << 9);
            add_to_sums(sums + at + half, (whole >> 8) + (rest >> 8), (Pairs)places << 1);
          }
        }
      });
    };
    hit.level > 0 ? add(Constant<1>{}) : add(Constant<-1>{});
  }
}

/// What one hit takes from a spaced table: the nearest row, and the cycles between that and it.
template <class Column>
struct SpacedRow {
  const i32* counts;
  const Column* columns;
  const u32 *first, *end;
  i32 sign, direction;
};

/// So many vectors of `size` weights, from `at` on.
template <int size, int vectors, class Column>
static BS_INLINE void add_spaced(const SpacedRow<Column>& row, i64 at, i32* sums) {
  constexpr int words = size * sizeof(Column) / 4;
  using Columns = Vector<Column, size>;
  using Ints = Vector<i32, words>;
  Columns magnitudes[vectors], ones[vectors] = {};
  BS_UNROLL for (int v = 0; v < vectors; ++v) {
    const auto columns = load<Columns>(row.columns + at + v * size);
    magnitudes[v] = columns < 0 ? -columns : columns;
  }
  BS_NO_UNROLL for (const u32* cycle = row.first; cycle != row.end; ++cycle) {
    const auto last_zero = (Columns)(Vector<u32, words>{} + *cycle);
    BS_UNROLL for (int v = 0; v < vectors; ++v) ones[v] -= magnitudes[v] > last_zero;
  }
  BS_UNROLL for (int v = 0; v < vectors; ++v, at += size, sums += size) {
    const Columns negative =
        (load<Columns>(row.columns + at) < 0) ^ static_cast<Column>(row.direction);
    const auto more = __builtin_convertvector((ones[v] ^ negative) - negative, Vector<i32, size>);
    BS_UNROLL for (int part = 0; part < size; part += words) {
      const Ints found = load<Ints>(row.counts + at + part) +
                         load<Ints>(reinterpret_cast<const i32*>(&more) + part);
      store(sums + part, load<Ints>(sums + part) + ((found ^ row.sign) - row.sign));
    }
  }
}

template <class Simd, class Column>
static void scatter_spaced(const Scatter& shared) {
  constexpr int size = 4 * Simd::lanes / sizeof(Column),
                least = size < count_multiple ? size : count_multiple;
  const void* columns = shared.weights;
  if constexpr (sizeof(Column) == 4) columns = shared.longs.columns;
  const Scatter job = shared;
  const LongCounts& table = job.longs;
  const auto nearest = [&](const Hit& hit) -> i32 {
    return static_cast<u32>(__builtin_abs(hit.level) + table.spacing / 2) / table.spacing;
  };
  const auto counts_of = [&](const Hit& hit, i32 row) {
    return table.counts + hit.channel * job.channel_stride + row * job.level_stride;
  };
  const i64 fetched = smaller<i64>(job.level_stride, 512);
  const i64 ahead = 2 + 512 / (fetched + 32);
  for (i64 index = 0; index < job.hit_count; ++index) {
    const Hit& later = job.hits[smaller(index + ahead, job.hit_count - 1)];
    const i32* coming = counts_of(later, nearest(later));
    for (i64 at = 0; at < fetched; at += 16) __builtin_prefetch(coming + at);

    const Hit hit = job.hits[index];
    const i32 rank = __builtin_abs(hit.level), near = nearest(hit);
    const i32 edge = smaller(near * table.spacing, table.length);
    const SpacedRow<Column> row{
        counts_of(hit, near),
        static_cast<const Column*>(columns) + hit.channel * job.level_stride,
        table.last_zeros + smaller(rank, edge),
        table.last_zeros + larger(rank, edge),
        hit.level >> 31,
        (rank - edge) >> 31};
    for_each_run<i32>(job, hit, [&](i64 tap, i32* sums) {
      i64 at = 0;
      for (; at + 3 * size <= job.run; at += 3 * size)
        add_spaced<size, 3>(row, tap + at, sums + at);
      for (; at + size <= job.run; at += size) add_spaced<size, 1>(row, tap + at, sums + at);
      for (; at < job.run; at += least) {
        add_spaced<least, 1>(row, tap + at, sums + at);
      }
    });
  }
}

template <class Simd>
static void scatter_cascade(const Scatter& shared) {
  using Ints = Vector<i32, Simd::lanes>;
  using Words = Vector<u32, Simd::lanes>;
  const Scatter job = shared;
  const LongCounts& table = job.longs;
  for (i64 index = 0; index < job.hit_count; ++index) {
    const Hit hit = job.hits[index];
    const i32* rows[max_cascade_stages];
    for (i64 i = 0; i < table.stage_count; ++i) {
      const CascadeStage& stage = table.stages[i];
      rows[i] =
          table.counts + stage.offset + (__builtin_abs(hit.level) >> stage.shift) * stage.columns;
    }
    const i32* weights = table.columns + hit.channel * job.channel_stride;
    for_each_run<i32>(job, hit, [&](i64 tap, i32* sums) {
      // Each gather waits for that of the stage before, so several vectors go side by side.
      in_pieces<4>(0, job.run / Simd::lanes, [&]<int vectors>(i64 piece, Constant<vectors>) {
        const i64 first = piece * Simd::lanes;
        Ints columns[vectors], found[vectors] = {};
        BS_UNROLL for (int v = 0; v < vectors; ++v) {
          const auto own = load<Ints>(weights + tap + first + v * Simd::lanes);
          columns[v] = own < 0 ? -own : own;
        }
        for (i64 i = 0; i < table.stage_count; ++i) {
          const int bits = table.stages[i].column_bits;
          BS_UNROLL for (int v = 0; v < vectors; ++v) {
            const auto entry = (Words)Simd::gather(rows[i], columns[v]);
            found[v] += (Ints)(entry >> bits);
            if (bits > 0) columns[v] = (Ints)(entry & ((1U << bits) - 1));
          }
        }
        BS_UNROLL for (int v = 0; v < vectors; ++v) {
          const i64 at = first + v * Simd::lanes;
          const Ints negative = (load<Ints>(weights + tap + at) ^ hit.level) >> 31;
          store(sums + at, load<Ints>(sums + at) + ((found[v] ^ negative) - negative));
        }
      });
    });
  }
}

}  // namespace bitspike::detail::cpu::simd
