// The product of two computed values. One of REALS, LEVELS, TABLE and STREAMS says how two elements
// are multiplied.

#include "bitspike/core/rules/floats.h"
#include "bitspike/core/rules/integers.h"
#include "bitspike/gpu/steps/numbers/matmul.h"

// The ones of the product of two magnitudes. Each level has two rails, of which one is empty.
static inline int ones_of_pair(global const ulong* first, uint a, int x, global const ulong* second,
                               uint b, int y, uint words) {
  first += (2 * a + (x < 0 ? 1 : 0)) * words;
  second += (2 * b + (y < 0 ? 1 : 0)) * words;
  int ones = 0;
  for (uint word = 0; word < words; ++word) ones += (int)popcount(first[word] & second[word]);
  return ones;
}

// A work-item makes a square tile, whose columns lie apart so that neighbours read neighbours. Past
// an edge it repeats the last row or column, and stores nothing.
kernel void matmul(uint items, global const UNIT* first, global const UNIT* second,
                   global RESULT* out, global const short* counts,
                   global const ulong* first_streams, global const ulong* second_streams,
                   global uint* tallies, Matrices p) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint across = (p.columns + matmul_tile - 1) / matmul_tile;
  const uint down = (p.rows + matmul_tile - 1) / matmul_tile;
  const uint matrix = i / across / down, top = i / across % down * matmul_tile, left = i % across;
  uint a[matmul_tile], b[matmul_tile], overflowed = 0;
  TOTAL sums[matmul_tile * matmul_tile];
#pragma unroll
  for (uint j = 0; j < matmul_tile; ++j) {
    a[j] = (matrix * p.rows + min(top + j, p.rows - 1)) * p.depth;
    b[j] = matrix * p.depth * p.columns + min(left + j * across, p.columns - 1);
  }
#pragma unroll
  for (uint j = 0; j < matmul_tile * matmul_tile; ++j) sums[j] = 0;
  for (uint k = 0; k < p.depth; ++k) {
#pragma unroll
    for (uint j = 0; j < matmul_tile * matmul_tile; ++j) {
      const uint from_first = a[j / matmul_tile] + k;
      const uint from_second = b[j % matmul_tile] + k * p.columns;
      const UNIT x = first[from_first], y = second[from_second];
#if defined(REALS)
      sums[j] = BS_FMA(x, y, sums[j]);
#elif defined(LIMITED)
      const long exact = sums[j] + x * y;
      sums[j] = accumulated(exact, p.accumulator_bits, p.wraps);
      if (sums[j] != exact) overflowed |= 1U << j;
#elif defined(LEVELS)
      sums[j] += x * y;
#else
#if defined(TABLE)
      const int ones = counts[abs(x) * p.stride + abs(y)];
#else
      const int ones =
          ones_of_pair(first_streams, from_first, x, second_streams, from_second, y, p.stride);
#endif
      sums[j] += (x ^ y) < 0 ? -ones : ones;
#endif
    }
  }
#pragma unroll
  for (uint j = 0; j < matmul_tile * matmul_tile; ++j) {
    const uint row = top + j / matmul_tile, column = left + j % matmul_tile * across;
    if (row >= p.rows || column >= p.columns) continue;
#if defined(REALS)
    sums[j] = finish_sum(sums[j]);
#endif
    out[(matrix * p.rows + row) * p.columns + column] = (RESULT)sums[j];
    if ((overflowed >> j & 1) != 0) atomic_add(tallies + p.tally, 1U);
  }
}
