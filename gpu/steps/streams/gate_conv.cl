// The totals of a `GateConv` whose adder needs no cycle apart.

#include "bitspike/gpu/steps/streams/gate_terms.cl"

// Makes (slices, rows, filters), where a slice is `slice_blocks` blocks.
kernel __attribute__((reqd_work_group_size(default_group_size, 1, 1))) void count_terms(
    uint items, global const uint* restrict inputs, global const uint8* restrict weights,
    global const uint2* restrict places, global uint* out, Gates p, uint slice_blocks) {
  if (get_global_id(0) >= items) return;
  const Tile tile = tile_of(p, ROWS, inputs, weights, places);
  const uint first = tile.slice * slice_blocks;
  const uint end = min(first + slice_blocks, blocks_of(p.layout.length));
  uint8 sums[ROWS], terms[MOST_TERMS * ROWS];
  EACH_ROW sums[r] = 0;
  for (uint block = first; block < end; ++block) {
    uint place = 0;
    for (; PAIRS && place + 1 < p.places; place += 2) {
      make_pair(p, &tile, block, place, terms);
      EACH_ROW sums[r] += 2 * popcount(terms[r]);
    }
    for (; place < p.places; place = end_of_group(p, place)) {
      make_group(p, &tile, block, place, end_of_group(p, place), terms);
      UNROLL for (uint k = 0; k < TERMS; ++k) { EACH_ROW sums[r] += popcount(terms[k * ROWS + r]); }
    }
  }

  const uint filters = p.layout.shape.filters;
  out += tile.slice * p.rows * filters;
  EACH_ROW {
    const uint row = tile.first_row + r * p.lanes;
    if (row < p.rows) store_filters(p, &tile, out + row * filters + tile.filter, 1, sums[r]);
  }
}
