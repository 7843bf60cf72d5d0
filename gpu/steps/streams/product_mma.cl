// The product with mma.sync. A warp keeps 64 filters of 64 rows in registers, and all threads copy.

#include "bitspike/gpu/parts/mma.cl"
#include "bitspike/gpu/parts/tensor_cores.cl"
#include "bitspike/gpu/steps/streams/product.cl"

// Two quads of 16 lines, as four 8x8 matrices.
static inline void load_fragment(uint* to, local const uint4* stage, uint first_line,
                                 uint first_quad) {
  const uint lane = get_local_id(0) % 32;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(stage + first_line * STAGE_QUADS +
                                    place_of(lane % 16, first_quad + lane / 16)))
               : "memory");
}

static inline __attribute__((always_inline)) void multiply_stage(int* sums,
                                                                 local const uint4* stage, uint row,
                                                                 uint filter, bool bits) {
#pragma unroll
  for (int quad = 0; quad < STAGE_QUADS; quad += 2) {
    uint w[4][4], x[4][4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      load_fragment(w[i], stage, TILE_ROWS + filter + 16 * i, quad);
      load_fragment(x[i], stage, row + 16 * i, quad);
    }
#pragma unroll 1
    for (int pass = 0; pass < (bits ? BIT_PASSES : 1); ++pass) {
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        const uint* eight_rows = x[i % 8 / 2] + i % 2;
        if (bits) {
          add_bit_products(sums + 4 * i, w[i / 8], eight_rows[0], eight_rows[2], pass);
        } else {
          add_byte_products(sums + 4 * i, w[i / 8], eight_rows[0], eight_rows[2]);
        }
      }
    }
  }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void product(
    global const uint4* inputs, global const uint4* weights, global int* slices, global uint4* maps,
    ProductJob p) {
  SHARED uint4 stages[STAGES][STAGE_SIZE];
  const Tile tile = tile_of(p);
  const uint warp = get_local_id(0) / 32;
  const uint row = warp % (TILE_ROWS / 64) * 64, filter = warp / (TILE_ROWS / 64) * 64;
  Gather gather;
  start_gather(&gather, p, tile, get_local_id(0));

  int sums[128];
#pragma unroll
  for (int i = 0; i < 128; ++i) sums[i] = 0;
  // The copies run STAGES - 1 stages ahead.
  for (int s = 1 - STAGES; s < (int)tile.stages; ++s) {
    AWAIT_COPIES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint ahead = s + STAGES - 1;
    if (ahead < tile.stages)
      gather_stage(&gather, p, tile, inputs, weights, stages[ahead % STAGES]);
    COMMIT_COPIES();
    if (s >= (int)tile.bit_stages) {
      multiply_stage(sums, stages[(uint)s % STAGES], row, filter, false);
    } else if (s >= 0) {
      multiply_stage(sums, stages[(uint)s % STAGES], row, filter, true);
    }
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    store_fragment(p, tile, slices, row + i % 8 * 8, filter + i / 8 * 16, sums + 4 * i);
  }
}
