// The product in plain OpenCL C. A work-item keeps 4 rows of 4 filters in registers.

#include "bitspike/gpu/steps/streams/product.cl"

#define ACROSS (TILE_FILTERS / 4)
#define DOWN (TILE_ROWS / 4)

static inline void copy_quad(local uint4* to, global const uint4* from, bool real, bool reread) {
  *to = real ? *from : (uint4)0;
}

// A carry-save adder: only the carries are counted, which halves the slow population counts.
static inline uint count_carries(uint* ones, uint a, uint b) {
  const uint carries = (a & b) | (*ones & (a ^ b));
  *ones ^= a ^ b;
  return popcount(carries);
}

static inline int4 multiply_bytes(uint a, uint b) {
  return convert_int4(as_char4(a)) * convert_int4(as_char4(b));
}

static inline int dot_bytes(uint4 a, uint4 b) {
  const int4 four = multiply_bytes(a.x, b.x) + multiply_bytes(a.y, b.y) + multiply_bytes(a.z, b.z) +
                    multiply_bytes(a.w, b.w);
  return four.x + four.y + four.z + four.w;
}

// Runs `statement` with the quads `x` and `w` of each sum `i`, all through a stage.
#define FOR_EACH_PAIR(statement)                                                                \
  _Pragma("unroll 1") for (uint quad = 0; quad < STAGE_QUADS; ++quad) {                         \
    _Pragma("unroll") for (int i = 0; i < 16; ++i) {                                            \
      const uint4 x = stage[place_of(row, quad) + i / 4 * DOWN * STAGE_QUADS];                  \
      const uint4 w = stage[place_of(TILE_ROWS + filter, quad) + i % 4 * ACROSS * STAGE_QUADS]; \
      statement;                                                                                \
    }                                                                                           \
  }

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void product(
    global const uint4* inputs, global const uint4* weights, global int* slices, global uint4* maps,
    ProductJob p) {
  SHARED uint4 stage[STAGE_SIZE];
  const Tile tile = tile_of(p);
  const uint row = get_local_id(0) / ACROSS, filter = get_local_id(0) % ACROSS;
  Gather gather;
  start_gather(&gather, p, tile, get_local_id(0));

  uint ones[16] = {0}, twos[16] = {0}, sums[16] = {0};
  for (uint s = 0; s < tile.stages; ++s) {
    gather_stage(&gather, p, tile, inputs, weights, stage);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (s < tile.bit_stages) {
      FOR_EACH_PAIR(twos[i] += count_carries(&ones[i], x.x & w.x, x.y & w.y);
                    twos[i] += count_carries(&ones[i], x.z & w.z, x.w & w.w))
    } else {
      FOR_EACH_PAIR(sums[i] += dot_bytes(x, w))
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    store_sum(p, tile, slices, row + i / 4 * DOWN, filter + i % 4 * ACROSS,
              sums[i] + 2 * twos[i] + popcount(ones[i]));
  }
}
