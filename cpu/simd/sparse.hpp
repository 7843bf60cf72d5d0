// The float product over those inputs alone that are not zero. Each pixel has its own, so a tile is
// one pixel by several panels, and every multiply-add reads its weights from the first-level cache.
#pragma once

#include <type_traits>

#include "bitspike/cpu/simd/tiles.hpp"

namespace bitspike::detail::cpu::simd {

static i64 mark_inputs(const Tile<float>& tile, i64 image_size, u32* marks) {
  for (i64 word = 0; word < image_size / 32; ++word) {
    u32 bits = 0;
    BS_VECTOR_LOOP for (int i = 0; i < 32; ++i) {
      bits |= (BS_BITS_OF(tile.image[32 * word + i]) != 0 ? 1U : 0U) << i;
    }
    marks[word] = bits;
  }
  i64 count = 0;
  for (i64 step = 0; step < tile.step_count; step += sparse_channels) {
    for (i64 row = 0; row < tile.row_count; ++row) {
      count += __builtin_popcountll(load<u64>(marks + ((tile.rows[row] + tile.steps[step]) >> 5)));
    }
  }
  return count;
}

template <class Simd>
static void multiply_marked(const SparseTile& job) {
  using Reals = Vector<float, Simd::lanes>;
  constexpr int vectors = 2 * sparse_panels, width = 2 * Simd::lanes;
  using Marks = std::conditional_t < cached_vectors<Simd> / vectors<64, u32, u64>;
  constexpr i64 span = 8 * sizeof(Marks), line = 16;
  const Tile<float> tile = job.tile;
  const i64 apart = job.panel_stride;
  const auto weights_at = [&](const float* step, int v) {
    return step + v / 2 * apart + v % 2 * Simd::lanes;
  };
  for (i64 row = 0; row < tile.row_count; ++row) {
    BS_UNROLL for (int v = 0; v < vectors; ++v) {
      store(tile.sums + (row * vectors + v) * Simd::lanes, load<Reals>(weights_at(job.bias, v)));
    }
  }
  const i64 share = ((span * width / line - 1) / tile.row_count + 1) * line;
  for (i64 step = 0; step < tile.step_count; step += span) {
    const float* panels[sparse_panels];
    BS_UNROLL for (int p = 0; p < sparse_panels; ++p) {
      panels[p] = tile.panel + opaque(step * width + p * apart);
    }
    i64 fetched = span * width;
    float* out = tile.sums;
    for (i64 row = 0; row < tile.row_count; ++row, out += vectors * Simd::lanes) {
      for (const i64 end = smaller(fetched + share, 2 * span * width); fetched < end;
           fetched += line) {
        BS_UNROLL for (const float* panel : panels) __builtin_prefetch(panel + fetched, 0, 2);
      }
      const i64 first = tile.rows[row] + tile.steps[step];
      const float* inputs = tile.image + opaque(first);
      Reals sums[vectors];
      BS_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = load<Reals>(out + v * Simd::lanes);
      for (u64 marks = load<Marks>(job.marks + (first >> 5)); marks != 0; marks &= marks - 1) {
        const i64 channel = opaque(__builtin_ctzll(marks));
        const i64 at = opaque(channel * width);
        const Reals input = inputs[channel] - Reals{};
        BS_UNROLL for (int v = 0; v < vectors; ++v) {
          const auto weights = load<Reals>(panels[v / 2] + at + v % 2 * Simd::lanes);
          sums[v] = Simd::fma(input, weights, sums[v]);
        }
      }
      BS_UNROLL for (int v = 0; v < vectors; ++v) store(out + v * Simd::lanes, sums[v]);
    }
  }
}

}  // namespace bitspike::detail::cpu::simd
