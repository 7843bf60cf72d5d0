// LANES work-items share a row of the state, each with four of its chains. The row's first BLOCKS
// times BS_DELTA_CHAINS columns stay in registers through all steps, and any others in `next`.
// WHOLE promises that a row is exactly those blocks.

#include "bitspike/core/rules/delta.h"
#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/steps/numbers/arguments.h"

#define LANES (BS_DELTA_CHAINS / 4)
#define LEFT(j) (WHOLE ? 4 : left - (j))

// Columns past the row's end stay zero, even if they meet an infinity.
static inline float4 first_of(float4 x, int count) {
  return VECTOR(float4)(count > 0 ? x.x : 0, count > 1 ? x.y : 0, count > 2 ? x.z : 0,
                        count > 3 ? x.w : 0);
}

static inline float4 updated(float4 decayed, float correction, float4 key, int count) {
  const float4 x = {
      delta_update(decayed.x, correction, key.x), delta_update(decayed.y, correction, key.y),
      delta_update(decayed.z, correction, key.z), delta_update(decayed.w, correction, key.w)};
  return first_of(x, count);
}

static inline float add_four(float4 x) { return (x.x + x.y) + (x.z + x.w); }

static inline float row_total(local float4* totals, float4 chains) {
  ((local float*)totals)[get_local_id(0)] = add_four(chains);
  barrier(CLK_LOCAL_MEM_FENCE);
  totals += get_local_id(0) / LANES * 2;
  return finish_sum(add_four(totals[0]) + add_four(totals[1]));
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void gated_delta(
    global const float* queries, global const float* keys, global const float* values,
    global const float* decays, global const float* betas, global const float* state,
    global float* next, global float* out, Delta p) {
  SHARED float4 recalled[THREADS / 4], read[THREADS / 4];
  // With very short rows, one launch cannot hold LANES work-items for each.
  for (uint first_row = get_group_id(0) * (THREADS / LANES); first_row < p.rows;
       first_row += get_num_groups(0) * (THREADS / LANES)) {
    const uint wanted_row = first_row + get_local_id(0) / LANES;
    const uint row = min(wanted_row, p.rows - 1);
    const uint column = get_local_id(0) % LANES * 4;
    const uint width = WHOLE ? BLOCKS * BS_DELTA_CHAINS : p.keys;
    const int left = wanted_row < p.rows ? width - column : 0;
    const uint at = row * width + column;

    float4 held[BLOCKS];
#pragma unroll
    for (int b = 0; b < BLOCKS; ++b) {
      held[b] = load_four(state, at + b * BS_DELTA_CHAINS, LEFT(b * BS_DELTA_CHAINS));
    }
    uint head = row / p.values / p.heads * p.steps * p.heads + row / p.values % p.heads;
    for (uint step = 0; step < p.steps; ++step, head += p.heads) {
      const uint vector = head * width + column;
      const uint output = head * p.values + row % p.values;
      const float decay = decays[head], beta = betas[head], value = values[output];
      global const float* rest = step == 0 ? state : next;

      float4 key[BLOCKS], chains = 0;
#pragma unroll
      for (int b = 0; b < BLOCKS; ++b) {
        key[b] = load_four(keys, vector + b * BS_DELTA_CHAINS, LEFT(b * BS_DELTA_CHAINS));
      }
#pragma unroll
      for (int b = 0; b < BLOCKS; ++b) {
        held[b] = first_of(held[b] * decay, LEFT(b * BS_DELTA_CHAINS));
        chains = BS_FMA(held[b], key[b], chains);
      }
      for (int j = BLOCKS * BS_DELTA_CHAINS; !WHOLE && j < left; j += BS_DELTA_CHAINS) {
        chains = BS_FMA(first_of(load_four(rest, at + j, left - j) * decay, left - j),
                        load_four(keys, vector + j, left - j), chains);
      }
      const float correction = delta_correction(value, row_total(recalled, chains), beta);

      chains = 0;
#pragma unroll
      for (int b = 0; b < BLOCKS; ++b) {
        const int j = b * BS_DELTA_CHAINS;
        held[b] = updated(held[b], correction, key[b], LEFT(j));
        chains = BS_FMA(held[b], load_four(queries, vector + j, LEFT(j)), chains);
      }
      for (int j = BLOCKS * BS_DELTA_CHAINS; !WHOLE && j < left; j += BS_DELTA_CHAINS) {
        const float4 x = updated(load_four(rest, at + j, left - j) * decay, correction,
                                 load_four(keys, vector + j, left - j), left - j);
        store_four(next, at + j, left - j, x);
        chains = BS_FMA(x, load_four(queries, vector + j, left - j), chains);
      }
      const float result = delta_output(row_total(read, chains), p.scale);
      if (column == 0 && left > 0) out[output] = result;
    }
#pragma unroll
    for (int b = 0; b < BLOCKS; ++b) {
      if (left > 0) store_four(next, at + b * BS_DELTA_CHAINS, LEFT(b * BS_DELTA_CHAINS), held[b]);
    }
  }
}
