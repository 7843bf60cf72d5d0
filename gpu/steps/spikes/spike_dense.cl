// Adds the weights of the inputs that fired, in their order.

#include "bitspike/gpu/steps/spikes/spike_dense.h"
#include "bitspike/gpu/steps/spikes/synapses.cl"

// A work-item makes four outputs of a row, and has up to AT_ONCE loads under way.
kernel void add_fired(uint items, global const ulong* spikes, global const Weights* weights,
                      global const Four* bias, global Unit* out, uint inputs, uint outputs) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint fours = (outputs + 3) / 4, four = i % fours, row = i / fours;
  const uint words = (inputs + 63) / 64;
  spikes += row * words;
  weights += four;
  Four sums = first_sums(bias, four);
  for (uint word = 0; word < words; ++word) {
    for (ulong bits = spikes[word]; bits != 0;) {
      Weights taken[AT_ONCE];
#pragma unroll
      for (int j = 0; j < AT_ONCE; ++j, bits &= bits - 1) {
        const uint input = bits != 0 ? 64 * word + (uint)popcount(~bits & (bits - 1)) : inputs;
        taken[j] = weights[input * fours];
      }
#pragma unroll
      for (int j = 0; j < AT_ONCE; ++j) sums += widened(taken[j]);
    }
  }
  store_four(out, row * outputs + 4 * four, outputs - 4 * four, finished(sums));
}

// With more spikes than this among 64 inputs, it is faster to go through all of them.
#define BUSY 16

// A work-group makes 128 rows of 32 fours, from stages with the weights of 32 inputs. Eight
// work-items share four rows, and each has four fours of them. Those of a warp take the same path.
kernel __attribute__((reqd_work_group_size(dense_threads, 1, 1))) void add_fired_tiled(
    global const uint* spikes, global const Weights* weights, global const Four* bias,
    global Unit* out, uint inputs, uint outputs, uint rows) {
  SHARED Four stages[2][32][32];
  const uint thread = get_local_id(0), lane = thread % 32, warp = thread / 32;
  const uint fours = (outputs + 3) / 4, down = (rows + dense_tile_rows - 1) / dense_tile_rows;
  const uint first_row = get_group_id(0) % down * dense_tile_rows + warp * 16;
  const uint own_row = first_row + lane / 8 * 4,
             first_four = get_group_id(0) / down * (dense_tile_outputs / 4);
  const uint words = (inputs + 31) / 32, row_words = (inputs + 63) / 64 * 2;
  const uint fetched = min(first_four + lane, fours - 1);

  Four sums[4][4];
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    sums[i / 4][i % 4] = first_sums(bias, min(first_four + i % 4 * 8 + lane % 8, fours - 1));
  }
  Weights coming[4];
  uint coming_bits[4], samples[2];
#define SPIKES(row, word) spikes[min(row, rows - 1) * row_words + min(word, words - 1)]
#define FETCH(word)                                                                 \
  _Pragma("unroll") for (int j = 0; j < 4; ++j) {                                   \
    coming[j] = weights[min(32 * (word) + 8 * j + warp, inputs) * fours + fetched]; \
    coming_bits[j] = SPIKES(own_row + j, word);                                     \
    if (j < 2) samples[j] = SPIKES(first_row + 9 * j, word);                        \
  }
  FETCH(0U)
  for (uint word = 0; word < words; ++word) {
    uint bits[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      stages[word % 2][8 * j + warp][lane] = widened(coming[j]);
      bits[j] = coming_bits[j];
    }
    const bool busy = popcount(samples[0]) + popcount(samples[1]) > BUSY;
    barrier(CLK_LOCAL_MEM_FENCE);
    FETCH(word + 1)
    local const Four* stage = stages[word % 2][0] + lane % 8;
    if (busy) {
#pragma unroll 1
      for (uint mask = 1; mask != 0; mask <<= 1, stage += 32) {
        const Four w[4] = {stage[0], stage[8], stage[16], stage[24]};
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          if (bits[i / 4] & mask) sums[i / 4][i % 4] += w[i % 4];
        }
      }
    } else {
#pragma unroll
      for (int r = 0; r < 4; ++r) {
#pragma unroll 1
        for (uint rest = bits[r]; rest != 0; rest &= rest - 1) {
          local const Four* w = stage + 32 * popcount(~rest & (rest - 1));
#pragma unroll
          for (int j = 0; j < 4; ++j) sums[r][j] += w[8 * j];
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const uint row = own_row + i / 4, output = 4 * (first_four + i % 4 * 8 + lane % 8);
    if (row < rows) {
      store_four(out, row * outputs + output, outputs - output, finished(sums[i / 4][i % 4]));
    }
  }
}
