// The register tiles of the products. Lanes are filters, and an input is broadcast to them all.
#pragma once

#include "bitspike/core/rules/floats.h"
#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

/// So many vectors of a panel stay in the first-level cache while all rows pass by.
template <class Simd>
constexpr i64 cached_vectors = (16 << 10) / (4 * Simd::lanes);

template <class Simd, int spread, int rows>
static void subtract_pairs_tile(const Tile<u32>& tile, i64 row, i64 first, i64 end, i64 image_plane,
                                int shift) {
  using Words = typename Simd::Words;
  const u32* inputs[rows];
  typename Simd::Counter counters[rows] = {};
  BS_UNROLL for (int r = 0; r < rows; ++r) inputs[r] = tile.image + tile.rows[row + r];
  const i64* step = tile.steps + first;
  const u32* halves = tile.panel + first * Simd::lanes;
  const u32* parities = halves + tile.step_count * Simd::lanes;

  const auto advance = [&](const auto& count) __attribute__((always_inline)) {
    const auto half = load<Words>(halves);
    const auto parity = load<Words>(parities);
    const i64 at = *step++;
    const i64 parity_at = opaque(at + image_plane);
    BS_UNROLL for (int r = 0; r < rows; ++r) {
      count(counters[r], Simd::gate(Simd::template repeat<spread>(inputs[r] + at) ^ half,
                                    Simd::template repeat<spread>(inputs[r] + parity_at), parity));
    }
    halves += Simd::lanes;
    parities += Simd::lanes;
  };
  for (i64 rounds = (end - first) / Simd::Counter::phases; rounds > 0; --rounds) {
    BS_UNROLL for (int phase = 0; phase < Simd::Counter::phases; ++phase) {
      advance([phase](auto& counter, Words bits) { counter.add(bits, phase); });
    }
  }
  for (i64 rest = (end - first) % Simd::Counter::phases; rest > 0; --rest) {
    advance([](auto& counter, Words bits) { counter.add_single(bits); });
  }
  u32* sums = tile.sums + row * Simd::lanes;
  BS_UNROLL for (int r = 0; r < rows; ++r, sums += Simd::lanes) {
    store(sums, load<Words>(sums) - (counters[r].total() << shift));
  }
}

template <class Simd, int spread>
static void subtract_pairs(const Tile<u32>& tile, i64 image_plane, int shift) {
  constexpr i64 capacity = Simd::Counter::capacity;
  for (i64 first = 0; first < tile.step_count; first += capacity) {
    const i64 end = smaller(first + capacity, tile.step_count);
    in_pieces<Simd::bit_rows>(0, tile.row_count, [&]<int rows>(i64 row, Constant<rows>) {
      subtract_pairs_tile<Simd, spread, rows>(tile, row, first, end, image_plane, shift);
    });
  }
}

/// Weights to fetch while a tile is computed, `stride` bytes further for each step.
struct Ahead {
  const char* next;
  i64 stride;
};

/// `update(sum, input's address, weights)` over steps `first` to `end`, in that order.
template <class V, int rows, int vectors, class T, class Update>
static void accumulate_tile(const Tile<T>& tile, i64 row, i64 first, i64 end, const T* start,
                            Ahead ahead, const Update& update) {
  constexpr int lanes = sizeof(V) / sizeof(T);
  const T* inputs[rows];
  V sums[rows][vectors];
  T* out = tile.sums + row * vectors * lanes;
  BS_UNROLL for (int r = 0; r < rows; ++r) {
    inputs[r] = tile.image + tile.rows[row + r];
    const T* from = start != nullptr ? start : out + r * vectors * lanes;
    BS_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] = load<V>(from + v * lanes);
  }
  const T* panel = tile.panel + first * vectors * lanes;
  for (const i64 *step = tile.steps + first, *last = tile.steps + end; step != last; ++step) {
    // A tile of one vector has no load to spare.
    if constexpr (vectors > 1) __builtin_prefetch(ahead.next += ahead.stride, 0, 2);
    V weights[vectors];
    BS_UNROLL for (int v = 0; v < vectors; ++v, panel += lanes) weights[v] = load<V>(panel);
    BS_UNROLL for (int r = 0; r < rows; ++r) {
      BS_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[r][v] = update(sums[r][v], inputs[r] + *step, weights[v]);
      }
    }
  }
  BS_UNROLL for (int r = 0; r < rows; ++r) {
    BS_UNROLL for (int v = 0; v < vectors; ++v, out += lanes) store(out, sums[r][v]);
  }
}

template <class Simd, int tile_rows, int vectors, class T, class Update>
static BS_INLINE void accumulate(const Tile<T>& tile, const T* start, const Update& update) {
  constexpr i64 chunk = cached_vectors<Simd> / vectors;
  // The tiles share the fetching of the next chunk, or else the first one would wait for all of it.
  constexpr i64 step_bytes = sizeof(T) * vectors * Simd::lanes;
  const i64 stride = (step_bytes - 1) / larger<i64>(tile.row_count / tile_rows, 1) + 1;
  const i64 steps = (tile.step_count - 1) / ((tile.step_count - 1) / chunk + 1) + 1;
  // A last tile of few rows would wait for its own sums, so some tiles lose a row each instead.
  const i64 lacking = (tile_rows - tile.row_count % tile_rows) % tile_rows * (tile_rows - 1);
  const i64 short_rows = lacking <= tile.row_count ? lacking : 0;
  for (i64 first = 0; first < tile.step_count; first += steps) {
    const i64 end = smaller(first + steps, tile.step_count);
    Ahead ahead{reinterpret_cast<const char*>(tile.panel) + end * step_bytes, stride};
    const auto multiply = [&]<int rows>(i64 row, Constant<rows>) {
      accumulate_tile<Vector<T, Simd::lanes>, rows, vectors>(
          tile, row, first, end, first == 0 ? start : nullptr, ahead, update);
      ahead.next += (end - first) * stride;
    };
    i64 row = 0;
    if constexpr (vectors > 1) {
      for (; row < short_rows; row += tile_rows - 1) multiply(row, Constant<tile_rows - 1>{});
    }
    in_pieces<tile_rows>(row, tile.row_count, multiply);
  }
}

template <class Simd, int spread>
static void add_masked(const Tile<u32>& tile) {
  using Words = typename Simd::Words;
  accumulate<Simd, 8, 1, u32>(tile, nullptr, [](Words sum, const u32* input, Words weights) {
    return sum + (Simd::template repeat<spread>(input) & weights);
  });
}

template <class Simd, int spread>
static void store_counts(const u32* __restrict sums, i64 rows, const u32* __restrict bases,
                         i64 filters, u32* __restrict out, i64 stride) {
  in_pieces<Simd::lanes / spread>(0, filters, [&]<int size>(i64 first, Constant<size>) {
    for (i64 row = 0; row < rows; ++row) {
      BS_VECTOR_LOOP for (i64 filter = first; filter < first + size; ++filter) {
        u32 sum = bases[filter];
        for (int i = 0; i < spread; ++i) sum += sums[row * Simd::lanes + filter * spread + i];
        out[row * stride + filter] = sum;
      }
    }
  });
}

template <class Simd, int vectors>
static void multiply_reals(const Tile<float>& tile, const float* bias) {
  using Reals = Vector<float, Simd::lanes>;
  accumulate<Simd, vectors == 1 ? 8 : Simd::real_rows, vectors>(
      tile, bias, [](Reals sum, const float* input, Reals weights) {
        return Simd::fma(*input - Reals{}, weights, sum);
      });
}

template <class Simd>
static void multiply_lanes(const Tile<float>& tile, const float* bias) {
  using Reals = Vector<float, Simd::lanes>;
  accumulate<Simd, 8, 1>(tile, bias, [](Reals sum, const float* inputs, Reals weights) {
    return Simd::fma(load<Reals>(inputs), weights, sum);
  });
}

template <class Simd>
static void store_reals(const float* __restrict sums, i64 rows, i64 width, i64 filters, bool relu,
                        float* __restrict out, i64 stride) {
  const auto store_all = [&](const auto& finish) {
    // Two vectors at a time, which is a whole panel and fills a cache line or two.
    in_pieces<2 * Simd::lanes>(0, filters, [&]<int size>(i64 first, Constant<size>) {
      for (i64 row = 0; row < rows; ++row) {
        const float* from = sums + row * width + first;
        float* to = out + row * stride + first;
        BS_VECTOR_LOOP for (int i = 0; i < size; ++i) to[i] = finish(from[i]);
      }
    });
  };
  if (relu) {
    store_all([](float sum) { return relu_real(finish_sum(sum)); });
  } else {
    store_all([](float sum) { return finish_sum(sum); });
  }
}

}  // namespace bitspike::detail::cpu::simd
