// The adders of a `GateConv`. A work-item has 8 filters of ROWS output pixels, and takes a block of
// 32 cycles at a time. Its neighbours have the next pixels, so they read neighbouring inputs and
// the same weights.
//
// RAILS, CONDITIONAL, PAIRS, GROUP and PER_CYCLE are constants in a program for one kind of layer,
// and fields of `p` in the general one. Only the former unrolls its loops. PLANES bits hold a
// cycle's count. Only programs for OR-n have LIMIT, which is n, and MOST_LIMIT, a constant that is
// no less.

#include "bitspike/core/rules/gates.h"
#include "bitspike/gpu/steps/streams/gate_layout.cl"

typedef uint8 Bits;

#include "bitspike/gpu/steps/streams/vertical_counter.cl"

typedef struct {
  global const uint* inputs;
  global const uint8* weights;
  global const uint2* places;  // a channel of the group, and how far its tap is from the first
  uint start[ROWS];
  uint first_row, filter, filters, slice;
} Tile;

static inline Tile tile_of(Gates p, uint rows, global const uint* inputs,
                           global const uint8* weights, global const uint2* places) {
  const Convolution shape = p.layout.shape;
  const uint i = get_global_id(0);
  const uint filters = shape.filters / shape.groups, tiles = (filters + 7) / 8;
  const uint across = tiles * shape.groups, down = (p.rows + rows * p.lanes - 1) / (rows * p.lanes);
  const uint index = i / p.lanes % across, group = index / tiles;
  const uint group_fields =
      shape.channels / shape.groups * RAILS * (CONDITIONAL ? deposit_fields : 1);
  Tile tile;
  tile.inputs = inputs + group * group_fields * p.pixels;
  tile.weights = weights + index * (blocks_of(p.layout.length) + CONDITIONAL) * p.places * RAILS;
  tile.places = places;
  tile.first_row = i / p.lanes / across % down * rows * p.lanes + i % p.lanes;
  tile.filter = group * filters + index % tiles * 8;
  tile.filters = min(8U, filters - index % tiles * 8);
  tile.slice = i / p.lanes / across / down;
  UNROLL for (uint r = 0; r < rows; ++r) {
    const uint row = min(tile.first_row + r * p.lanes, p.rows - 1);
    tile.start[r] = corner_of(p.layout.rows, p.layout.columns, row).pixel;
  }
  return tile;
}

// The weights' next bits, in the places of the input's ones.
static inline uint8 deposit(global const uint* fields, uint stride, global const uint8* weights) {
  const uint used = fields[field_ones_before * stride];
  weights += used / 32;
  uint8 bits = convert_uint8(upsample(weights[1], weights[0]) >> used % 32);
  UNROLL for (int k = 4; k >= 0; --k) {
    bits = bitselect(bits, bits << (1U << k), (uint8)fields[(field_moves + k) * stride]);
  }
  return bits & fields[field_bits];
}

// ORs the products of one place into `terms`.
static inline void multiply(Gates p, const Tile* tile, uint block, uint place, uint rows,
                            uint8* terms) {
  const uint2 where = tile->places[place];
  const uint stride = (CONDITIONAL ? deposit_fields : 1) * p.pixels;
  UNROLL for (uint rail = 0; rail < RAILS; ++rail) {
    const uint at = ((block * p.layout.shape.channels + where.x) * RAILS + rail) * stride + where.y;
    const uint stream = place * RAILS + rail;
    if (CONDITIONAL) {
      global const uint8* weights = tile->weights + stream * (blocks_of(p.layout.length) + 1);
      UNROLL for (uint r = 0; r < rows; ++r) {
        terms[r] |= deposit(tile->inputs + (at + tile->start[r]), p.pixels, weights);
      }
    } else {
      const uint8 weights = tile->weights[block * p.places * RAILS + stream];
      UNROLL for (uint r = 0; r < rows; ++r) terms[r] |=
          weights & tile->inputs[at + tile->start[r]];
    }
  }
}

// Filters lie `stride` apart in `out`, which starts at the tile's first.
static inline void store_filters(Gates p, const Tile* tile, global uint* out, uint stride,
                                 uint8 values) {
  if (stride == 1 && p.layout.shape.filters / p.layout.shape.groups % 4 == 0) {
    *(global uint4*)out = values.lo;
    if (tile->filters > 4) *(global uint4*)(out + 4) = values.hi;
    return;
  }
  uint each[8];
  vstore8(values, 0, each);
  UNROLL for (uint f = 0; f < 8; ++f) {
    if (f < tile->filters) out[f * stride] = each[f];
  }
}

#define EACH_ROW UNROLL for (uint r = 0; r < ROWS; ++r)

// Counts the pair that starts at `place`, which is ANDed or else ORed.
static inline void count_pair(Gates p, const Tile* tile, uint block, uint place, bool anded,
                              uint cycles, uint8* sums) {
  uint8 first[ROWS], second[ROWS];
  EACH_ROW first[r] = second[r] = 0;
  multiply(p, tile, block, place, ROWS, first);
  multiply(p, tile, block, place + 1, ROWS, second);
  EACH_ROW sums[r] += 2 * popcount((anded ? first[r] & second[r] : first[r] | second[r]) & cycles);
}

#ifdef LIMIT

// Word k of a row's thermometer has the cycles in which its group has had more than k ones.
static inline void raise_thermometers(Gates p, const Tile* tile, uint block, uint place,
                                      uint8* words) {
  uint8 products[ROWS];
  EACH_ROW products[r] = 0;
  multiply(p, tile, block, place, ROWS, products);
  UNROLL for (uint k = 0; k < LIMIT; ++k) {
    EACH_ROW {
      const uint8 before = words[k * ROWS + r];
      words[k * ROWS + r] = before | products[r];
      products[r] &= before;
    }
  }
}

// Counts the group from `place` to `next`, up to LIMIT in each cycle.
static inline void count_group(Gates p, const Tile* tile, uint block, uint place, uint next,
                               uint cycles, uint8* sums) {
  uint8 words[MOST_LIMIT * ROWS];
  UNROLL for (uint k = 0; k < LIMIT * ROWS; ++k) words[k] = 0;
  for (; place + 4 <= next; place += 4) {
    UNROLL for (uint k = 0; k < 4; ++k) raise_thermometers(p, tile, block, place + k, words);
  }
  for (; place != next; ++place) raise_thermometers(p, tile, block, place, words);
  UNROLL for (uint k = 0; k < LIMIT; ++k) {
    EACH_ROW sums[r] += popcount(words[k * ROWS + r] & cycles);
  }
}

#endif

// Makes (slices, rows, filters), where a slice is `slice_blocks` blocks. With PER_CYCLE a slice is
// one cycle, and the slices are the last axis.
kernel __attribute__((reqd_work_group_size(default_group_size, 1, 1))) void count_terms(
    uint items, global const uint* restrict inputs, global const uint8* restrict weights,
    global const uint2* restrict places, global uint* out, Gates p, uint slice_blocks) {
  if (get_global_id(0) >= items) return;
  const Tile tile = tile_of(p, ROWS, inputs, weights, places);
  const uint first = PER_CYCLE ? tile.slice / 32 : tile.slice * slice_blocks;
  const uint end = min(first + slice_blocks, blocks_of(p.layout.length));
  const uint cycles = PER_CYCLE ? 1U << tile.slice % 32 : ~0U;
  uint8 sums[ROWS];
  EACH_ROW sums[r] = 0;
  for (uint block = first; block < end; ++block) {
    uint place = 0;
    for (; PAIRS && place + 1 < p.places; place += 2) {
      count_pair(p, &tile, block, place, place % 4 == 0, cycles, sums);
    }
    while (place < p.places) {
      const uint size = GROUP == 1 ? 1 : min(GROUP, p.places - place);
      const uint next = place + size;
#ifdef LIMIT
      count_group(p, &tile, block, place, next, cycles, sums);
      place = next;
#else
      uint8 terms[ROWS];
      EACH_ROW terms[r] = 0;
      // Four at a time, so that their loads overlap.
      for (; GROUP != 1 && place + 4 <= next; place += 4) {
        UNROLL for (uint k = 0; k < 4; ++k) multiply(p, &tile, block, place + k, ROWS, terms);
      }
      for (; place != next; ++place) multiply(p, &tile, block, place, ROWS, terms);
      EACH_ROW sums[r] += popcount(terms[r] & cycles);
#endif
    }
  }

  const uint filters = p.layout.shape.filters, stride = PER_CYCLE ? p.layout.length : 1;
  out += PER_CYCLE ? tile.slice : tile.slice * p.rows * filters;
  EACH_ROW {
    const uint row = tile.first_row + r * p.lanes;
    if (row < p.rows)
      store_filters(p, &tile, out + (row * filters + tile.filter) * stride, stride, sums[r]);
  }
}

static inline uint8 product_at(Gates p, const Tile* tile, uint block, uint place) {
  uint8 product = 0;
  multiply(p, tile, block, place, 1, &product);
  return product;
}

// Eight products at a time go through a tree, so that only one carry ripples.
static inline void count_products(Gates p, const Tile* tile, uint block, uint8* planes) {
  uint place = 0;
  for (; place + 8 <= p.places; place += 8) {
    uint8 eights;
    ADD_EIGHT(planes, product_at(p, tile, block, place + i), eights)
    carry_from(planes, 3, eights);
  }
  for (; place < p.places; ++place) carry_from(planes, 0, product_at(p, tile, block, place));
}

// `bias` is (filters, stored blocks), or null.
kernel __attribute__((reqd_work_group_size(default_group_size, 1, 1))) void counter_adder(
    uint items, global const uint* restrict inputs, global const uint8* restrict weights,
    global const uint2* restrict places, global uint* out, Gates p, CounterAdder adder,
    global const uint* bias, global uint* tallies) {
  if (get_global_id(0) >= items) return;
  const Tile tile = tile_of(p, 1, inputs, weights, places);
  if (tile.first_row >= p.rows) return;
  const Convolution shape = p.layout.shape;
  const uint length = p.layout.length;
  const int offset = counter_offset(shape, tile.first_row, adder, bias != 0);
  out += (tile.first_row * shape.filters + tile.filter) * (PER_CYCLE ? length : 1);

  CounterAdderState states[8] = {0};
  uint totals[8] = {0}, each[8];
  for (uint block = 0; block < blocks_of(length); ++block) {
    uint8 planes[COUNT_BITS];
    UNROLL for (uint k = 0; k < COUNT_BITS; ++k) planes[k] = 0;
    if (bias) {
      UNROLL for (uint f = 0; f < 8; ++f) {
        each[f] = bias[(tile.filter + min(f, tile.filters - 1)) * stored_blocks(length) + block];
      }
      planes[0] = vload8(0, each);
    }
    count_products(p, &tile, block, planes);
    turn_planes(planes);
    for (uint field = 0; field < 32; field += COUNT_BITS) {
      UNROLL for (uint k = 0; k < COUNT_BITS; ++k) {
        const uint cycle = 32 * block + field + k;
        if (cycle >= length) break;
        vstore8(planes[k] >> field & ~0U >> (32 - COUNT_BITS), 0, each);
        UNROLL for (uint f = 0; f < 8; ++f) {
          states[f] = step_counter_adder(states[f], each[f], offset, adder.scale, adder.bound);
          totals[f] += each[f] = states[f].output;
        }
        if (PER_CYCLE) store_filters(p, &tile, out + cycle, length, vload8(0, each));
      }
    }
  }

  if (!PER_CYCLE) store_filters(p, &tile, out, 1, vload8(0, totals));
  uint saturated = 0;
  UNROLL for (uint f = 0; f < 8; ++f) saturated += f < tile.filters && states[f].saturated;
  if (adder.tally >= 0 && saturated != 0) atomic_add(tallies + adder.tally, saturated);
}
