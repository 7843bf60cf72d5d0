// The half of a product that all tiers share: which tile a work-group makes, and how each stage
// of its operands reaches local memory. See product.hpp for the terms.
//
// A stage in local memory is TILE_ROWS lines of inputs and then TILE_FILTERS lines of weights,
// each of STAGE_QUADS quads. LOADERS work-items copy it.

#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/streams/product.h"

#define STAGE_SIZE ((TILE_ROWS + TILE_FILTERS) * STAGE_QUADS)
#define LINES_AT_ONCE (LOADERS / STAGE_QUADS)

typedef struct {
  uint first_row, first_filter, end_filter, group, slice;
  uint first_stage, bit_stages, stages;
} Tile;

// Neighbouring work-groups share their inputs, so that these are read from memory once.
static inline Tile tile_of(ProductJob p) {
  const uint filters = p.shape.filters / p.shape.groups;
  const uint across = (filters + TILE_FILTERS - 1) / TILE_FILTERS;
  const uint down = (p.rows + TILE_ROWS - 1) / TILE_ROWS;
  const uint index = get_group_id(0);
  Tile tile;
  tile.group = index / across % p.shape.groups;
  tile.first_filter = tile.group * filters + index % across * TILE_FILTERS;
  tile.end_filter = (tile.group + 1) * filters;
  tile.first_row = index / across / p.shape.groups % down * TILE_ROWS;
  tile.slice = index / across / p.shape.groups / down;
  tile.first_stage = tile.slice * p.slice_stages;
  tile.stages = min(p.slice_stages, p.stages - tile.first_stage);
  tile.bit_stages = min(tile.stages, sub_sat(p.bit_stages, tile.first_stage));
  return tile;
}

// `row` and `filter` count from the tile's corner.
static inline void store_sum(ProductJob p, Tile tile, global int* slices, uint row, uint filter,
                             int sum) {
  slices += ((size_t)tile.slice * p.rows + tile.first_row) * p.shape.filters + tile.first_filter;
  if (row < p.rows - tile.first_row && filter < tile.end_filter - tile.first_filter) {
    slices[(size_t)row * p.shape.filters + filter] = p.factor * sum;
  }
}

// The tensor cores' result for 16 filters of 8 rows, of which each thread of a warp holds four.
static inline void store_fragment(ProductJob p, Tile tile, global int* slices, uint row,
                                  uint filter, const int* sums) {
  const uint lane = get_local_id(0) % 32;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    store_sum(p, tile, slices, row + lane % 4 * 2 + i % 2, filter + lane / 4 + i / 2 * 8, sums[i]);
  }
}

// Swizzled, so that the same quad of 8 lines in a row lies in 8 different groups of banks.
static inline uint place_of(uint line, uint quad) {
  return line * STAGE_QUADS + (quad ^ line / (8 / STAGE_QUADS) % STAGE_QUADS);
}

// Each tier has its own. It writes zeros, and does not read, unless the quad is `real`. `reread`
// is a hint that the next taps will want it too.
static inline void copy_quad(local uint4* to, global const uint4* from, bool real, bool reread);

// One loader's place in the operands. Taps change fastest, since they read much the same inputs.
typedef struct {
  int y[TILE_ROWS / LINES_AT_ONCE], x[TILE_ROWS / LINES_AT_ONCE];
  uint start[TILE_ROWS / LINES_AT_ONCE];
  uint line, quad, ky, kx, piece;
} Gather;

static inline void start_gather(Gather* g, ProductJob p, Tile tile, uint loader) {
  g->line = loader / STAGE_QUADS;
  g->quad = loader % STAGE_QUADS;
  g->kx = tile.first_stage % p.shape.columns.taps;
  g->ky = tile.first_stage / p.shape.columns.taps % p.shape.rows.taps;
  g->piece = tile.first_stage / p.shape.columns.taps / p.shape.rows.taps;
#pragma unroll
  for (int i = 0; i < TILE_ROWS / LINES_AT_ONCE; ++i) {
    const uint row = tile.first_row + g->line + i * LINES_AT_ONCE;
    const Corner corner = corner_of(p.shape.rows, p.shape.columns, row);
    g->y[i] = row < p.rows ? corner.y : p.shape.rows.size;
    g->x[i] = corner.x;
    g->start[i] = (corner.pixel * p.shape.groups + tile.group) * (p.bit_quads + p.byte_quads);
  }
}

static inline void gather_stage(Gather* g, ProductJob p, Tile tile, global const uint4* inputs,
                                global const uint4* weights, local uint4* stage) {
  const uint run = p.bit_quads + p.byte_quads;
  const uint bit_pieces = (p.bit_quads + STAGE_QUADS - 1) / STAGE_QUADS;
  const bool bits = g->piece < bit_pieces;
  const uint quad = g->quad + (bits ? g->piece * STAGE_QUADS
                                    : p.bit_quads + (g->piece - bit_pieces) * STAGE_QUADS);
  const bool in_run = quad < (bits ? p.bit_quads : run);
  const uint dy = g->ky * p.shape.rows.dilation, dx = g->kx * p.shape.columns.dilation;
  const uint shift = (dy * p.shape.columns.size + dx) * p.shape.groups * run + quad;
  stage += place_of(g->line, g->quad);
#pragma unroll
  for (int i = 0; i < TILE_ROWS / LINES_AT_ONCE; ++i) {
    copy_quad(
        stage + i * LOADERS, inputs + (g->start[i] + shift),
        in_run & contains(p.shape.rows, g->y[i] + dy) & contains(p.shape.columns, g->x[i] + dx),
        true);
  }
  const uint filter_quads = p.shape.rows.taps * p.shape.columns.taps * run;
  const uint tap_quad = (g->ky * p.shape.columns.taps + g->kx) * run + quad;
#pragma unroll
  for (int i = 0; i < TILE_FILTERS / LINES_AT_ONCE; ++i) {
    const uint filter = tile.first_filter + g->line + i * LINES_AT_ONCE;
    copy_quad(stage + TILE_ROWS * STAGE_QUADS + i * LOADERS,
              weights + (filter * filter_quads + tap_quad), in_run & (filter < tile.end_filter),
              false);
  }
  if (++g->kx < p.shape.columns.taps) return;
  g->kx = 0;
  if (++g->ky < p.shape.rows.taps) return;
  g->ky = 0;
  ++g->piece;
}
