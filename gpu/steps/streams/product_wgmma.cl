// The product with wgmma. The first warpgroup only copies, into a ring of stages. Each of the
// others keeps 64 filters of 256 rows in registers. If there is room for `maps`, both operands are
// plain matrices of bits, and the copy engine moves them.

#include "bitspike/gpu/parts/ring.cl"
#include "bitspike/gpu/parts/tensor_map.cl"
#include "bitspike/gpu/parts/wgmma.cl"
#include "bitspike/gpu/steps/streams/product.cl"

// Multiplies the stages from `s` to `end`. One stays in flight, so the one before it is released.
#define MULTIPLY_STAGES(instruction, end)                                 \
  for (; s < end; ++s) {                                                  \
    await_turn(filled + s % STAGES, s / STAGES);                          \
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");        \
    const ulong x = operand_at(shared_address(ring->stages[s % STAGES])); \
    const ulong w = x + (TILE_ROWS + filter) * STAGE_QUADS;               \
    WGMMA_BEGIN();                                                        \
    _Pragma("unroll") for (int quad = 0; quad < STAGE_QUADS; quad += 2) { \
      WGMMA(instruction, sums, w + quad, x + quad);                       \
    }                                                                     \
    WGMMA_END(sums, 1);                                                   \
    if (s > 0 && thread % 32 == 0) arrive(emptied + (s - 1) % STAGES);    \
  }                                                                       \
  WGMMA_END(sums, 0)

typedef struct {
  uint4 stages[STAGES][STAGE_SIZE];
} Ring;

LARGE_SHARED_OF(product, Ring)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void product(
    global const uint4* inputs, global const uint4* weights, global int* slices, global uint4* maps,
    ProductJob p) {
  LARGE_SHARED(Ring, ring);
  SHARED ulong filled[STAGES], emptied[STAGES];
  SHARED uint4 drafts[2][map_quads] __attribute__((aligned(128)));
  const uint thread = get_local_id(0);
  open_ring(filled, maps ? 1 : LOADERS, emptied, (THREADS - LOADERS) / 32, STAGES);
  const Tile tile = tile_of(p);
  const uint warp = uniform_warp();

  if (warp < LOADERS / 32 && maps) {
    if (warp > 0) return;
    maps += 2 * map_quads * get_group_id(0);
    make_map(maps, drafts[0], inputs, p.rows, p.bit_quads, TILE_ROWS);
    make_map(maps + map_quads, drafts[1], weights, p.shape.filters, p.bit_quads, TILE_FILTERS);
    if (thread > 0) return;
    for (uint s = 0; s < tile.stages; ++s) {
      if (s >= STAGES) await_turn(emptied + s % STAGES, s / STAGES - 1);
      local uint4* stage = ring->stages[s % STAGES];
      local ulong* done = filled + s % STAGES;
      const uint quad = (tile.first_stage + s) * STAGE_QUADS;
      expect_bytes(done, sizeof ring->stages[0]);
      copy_box(stage, maps, tile.first_row, quad, done);
      copy_box(stage + TILE_ROWS * STAGE_QUADS, maps + map_quads, tile.first_filter, quad, done);
    }
    return;
  }
  if (warp < LOADERS / 32) {
    Gather gather;
    start_gather(&gather, p, tile, thread);
    for (uint s = 0; s < tile.stages; ++s) {
      if (s >= STAGES) await_turn(emptied + s % STAGES, s / STAGES - 1);
      gather_stage(&gather, p, tile, inputs, weights, ring->stages[s % STAGES]);
      arrive_when_copied(filled + s % STAGES);
    }
    asm volatile("cp.async.wait_all;" : : : "memory");
    return;
  }

  const uint filter = (warp - LOADERS / 32) / 4 * 64;
  int sums[128];
#pragma unroll
  for (int i = 0; i < 128; ++i) sums[i] = 0;
  uint s = 0;
  MULTIPLY_STAGES(WGMMA_BITS, tile.bit_stages);
  MULTIPLY_STAGES(WGMMA_BYTES, tile.stages);
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    store_fragment(p, tile, slices, 8 * i, (warp - LOADERS / 32) * 16, sums + 4 * i);
  }
}
