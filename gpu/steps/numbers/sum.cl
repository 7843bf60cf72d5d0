// One pass of a sum: each aligned span of elements, a power of two long, becomes its subtree's
// total. Zeros fill the last span, which can only change the sign of a zero.

#include "bitspike/core/rules/floats.h"
#include "bitspike/gpu/parts/fours.cl"

typedef TOTAL Total;

static inline Total add_four(Total a, Total b, Total c, Total d) { return (a + b) + (c + d); }

#define LOADS 4

// (rows, length) -> (rows, spans). A work-group of any size takes TILE elements: one span of a long
// row, or several short rows.
kernel void sum_rows(global const Unit* in, global Total* out, uint rows, uint length, uint spans,
                     uint span_shift) {
  SHARED Total totals[TILE / 4 + TILE / 8];
  const uint id = get_local_id(0), size = get_local_size(0);
  const uint tile = get_group_id(0);
  const uint span = 1U << span_shift;
  const uint first_row = tile / spans * (TILE >> span_shift);
  const uint first_column = tile % spans * span;
  const uint tile_rows = min((uint)TILE >> span_shift, rows - first_row);
  uint count = tile_rows * (span / 4);

  for (uint first = id; first < count; first += LOADS * size) {
    Four fours[LOADS];
#pragma unroll
    for (uint i = 0; i < LOADS; ++i) {
      const uint at = first + i * size;
      const uint column = first_column + (4 * at & (span - 1));
      fours[i] = load_four(in, (first_row + (4 * at >> span_shift)) * length + column,
                           at < count ? length - column : 0);
    }
#pragma unroll
    for (uint i = 0; i < LOADS; ++i) {
      const Four x = fours[i];
      if (first + i * size < count) totals[first + i * size] = add_four(x.x, x.y, x.z, x.w);
    }
  }

  // Each round writes to the part of `totals` that it does not read.
  uint from = 0;
  for (uint levels = span_shift - 2; levels > 0; levels -= min(levels, 2U)) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint to = TILE / 4 - from;
    count /= levels == 1 ? 2 : 4;
    for (uint i = id; i < count; i += size) {
      local const Total* x = totals + from + i * (levels == 1 ? 2 : 4);
      totals[to + i] = levels == 1 ? x[0] + x[1] : add_four(x[0], x[1], x[2], x[3]);
    }
    from = to;
  }
  // A work-item reads only what it wrote itself.
  for (uint i = id; i < count; i += size) {
    out[(first_row + i) * spans + tile % spans] = FINISH(totals[from + i]);
  }
}

// (outer, length, inner) -> (outer, spans, inner). A work-item adds a span of 32.
kernel void sum_columns(uint items, global const Unit* in, global Total* out, uint length,
                        uint spans, uint inner) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint first = i / inner % spans * 32;
  in += (i / inner / spans * length + first) * inner + i % inner;
#define ONE(j) ((j) < length - first ? in[(j)*inner] : 0)
#define FOUR(j) add_four(ONE(j), ONE(j + 1), ONE(j + 2), ONE(j + 3))
#define SIXTEEN(j) add_four(FOUR(j), FOUR(j + 4), FOUR(j + 8), FOUR(j + 12))
  out[i] = FINISH(SIXTEEN(0) + SIXTEEN(16));
}
