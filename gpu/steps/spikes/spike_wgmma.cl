// Packed spikes times bytes, with wgmma. Spikes become bytes only in registers, so a tile of 256
// rows and 128 outputs fetches little but its weights. See spike_weights.cl for their layout.
//
// A work-group takes tile after tile. Two warpgroups keep 128 rows each.

#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/parts/ring.cl"
#include "bitspike/gpu/parts/tensor_map.cl"
#include "bitspike/gpu/parts/wgmma.cl"
#include "bitspike/gpu/steps/spikes/spike_dense.h"

#define STAGES 7
// A warp that only copied would leave the others too few registers.
#define COPYING_WARP 4
#define STAGE_QUADS (128 * 16)

// Starts sums (64 rows, 128 outputs) += x * w, over 32 inputs.
#define MULTIPLY(sums, x, w)                                                     \
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {" SIXTY_NAMES \
               "%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, 1;"                    \
               : SUMS_64((sums), 0)                                              \
               : "r"((x)[0]), "r"((x)[1]), "r"((x)[2]), "r"((x)[3]), "l"(w)      \
               : "memory")

// The weights that a work-group has yet to copy: `left` stages at `next`, then those of `tile` and
// on.
typedef struct {
  global const uint4 *weights, *next;
  uint left, tile;
  uint depth, across, tiles;
} Feed;

// Starts to copy the next stage, if there is one.
static inline void copy_stage(Feed* feed, local uint4* to, local ulong* filled) {
  if (feed->left == 0) {
    if (feed->tile >= feed->tiles) return;
    feed->next = feed->weights + (size_t)(feed->tile % feed->across * feed->depth) * STAGE_QUADS;
    feed->left = feed->depth;
    feed->tile += get_num_groups(0);
  }
  if (get_local_id(0) % 32 == 0) copy_bytes(to, feed->next, 16 * STAGE_QUADS, filled);
  feed->next += STAGE_QUADS;
  --feed->left;
}

// A thread's rows are 8, 64 and 72 after its first.
static inline uint row_of(uint first, int r) { return first + r / 2 * 64 + r % 2 * 8; }

typedef struct {
  uint4 stages[STAGES][STAGE_QUADS];
} Ring;

LARGE_SHARED_OF(multiply_spikes, Ring)

kernel __attribute__((reqd_work_group_size(wgmma_threads, 1, 1))) void multiply_spikes(
    global const uint2* spikes, global const uint4* weights, global int* out, uint rows, uint words,
    uint outputs) {
  LARGE_SHARED(Ring, ring);
  SHARED ulong filled[STAGES], emptied[STAGES];
  const uint thread = get_local_id(0);
  open_ring(filled, 1, emptied, 8, STAGES);
  const uint warp = uniform_warp();
  const uint depth = (words + 3) / 4,
             across = (outputs + wgmma_tile_outputs - 1) / wgmma_tile_outputs;
  const uint tiles = (rows + wgmma_tile_rows - 1) / wgmma_tile_rows * across;
  Feed feed = {weights, weights, 0, get_group_id(0), depth, across, tiles};
  for (uint s = 0; s < STAGES && warp == COPYING_WARP; ++s) {
    copy_stage(&feed, ring->stages[s], filled + s);
  }

  // The second warpgroup starts late, so that each stores its sums while the other multiplies.
  const uint lead = min(depth, STAGES / 2U) - 1;
  if (warp >= 4) asm volatile("bar.sync 1, 256;" : : : "memory");
  for (uint tile = get_group_id(0), s = 0; tile < tiles; tile += get_num_groups(0)) {
    const uint first_row =
        tile / across * wgmma_tile_rows + warp / 4 * 128 + warp % 4 * 16 + thread % 32 / 4;
    uint starts[4];
    uint2 coming[4];
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      starts[r] = min(row_of(first_row, r), rows - 1) * words;
      coming[r] = spikes[starts[r] + min(thread % 4, words - 1)];
    }
    int sums[128];
#pragma unroll
    for (int i = 0; i < 128; ++i) sums[i] = 0;

    for (uint d = 0; d < depth; ++d, ++s) {
      uint2 bits[4];
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        bits[r] = coming[r];
        coming[r] = spikes[starts[r] + min(4 * d + 4 + thread % 4, words - 1)];
      }
      // The stage before is still in flight. A branch among its products, to release it sooner,
      // would make the assembler run them one at a time.
      const uint done = (s - 2) % STAGES;
      if (s >= 2 && thread % 32 == 0) arrive(emptied + done);
      if (s >= 2 && warp == COPYING_WARP) {
        await_turn(emptied + done, (s - 2) / STAGES);
        copy_stage(&feed, ring->stages[done], filled + done);
      }
      await_turn(filled + s % STAGES, s / STAGES);
      const ulong w = operand_at(shared_address(ring->stages[s % STAGES]));
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        uint x[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const uint2 word = bits[i / 4 * 2 + i % 2];
          x[i] = (k < 4 ? word.x : word.y) >> (k % 4 * 2 + i / 2 % 2) & 0x01010101;
        }
        const ulong part = w + (k / 4 * STAGE_QUADS / 2 + k % 4 * 2);
        WGMMA_BEGIN();
        MULTIPLY(sums, x, part);
        MULTIPLY(sums + 64, x + 4, part);
        WGMMA_END(sums, 1);
      }
      if (s == lead && warp < 4) asm volatile("bar.arrive 1, 256;" : : : "memory");
    }
    WGMMA_END(sums, 0);

    const uint first_output = tile % across * wgmma_tile_outputs + thread % 4 * 4;
    const bool whole = outputs % 4 == 0 && first_output + 112 < outputs;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      if (row_of(first_row, r) >= rows) break;
      const uint at = row_of(first_row, r) * outputs + first_output;
      const int* own = sums + r / 2 * 64 + r % 2 * 2;
#define FOUR(i) VECTOR(int4)(own[8 * i], own[8 * i + 1], own[8 * i + 4], own[8 * i + 5])
      if (whole) {
#pragma unroll
        for (int i = 0; i < 8; ++i) ((global int4*)(out + at))[4 * i] = FOUR(i);
        continue;
      }
#pragma unroll
      for (int i = 0; i < 8; ++i)
        store_four(out, at + 16 * i, outputs - first_output - 16 * i, FOUR(i));
    }
  }
}
