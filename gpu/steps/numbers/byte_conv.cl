// A convolution of bytes on NVIDIA's tensor cores. See byte_conv.cpp for the sums and the layouts.
//
// The order of a sum's terms does not matter here, so each thread takes a whole quad (16 channels)
// from global memory as its share of two mma.sync. No local memory is needed.

#include "bitspike/gpu/parts/mma.cl"
#include "bitspike/gpu/steps/numbers/conv_numbers.cl"

// (runs, channels) -> (runs, run_fours) of bytes. A work-item makes four.
kernel void pack_bytes(uint items, global const Unit* in, global char4* out, uint channels,
                       uint run_fours, int padding) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint channel = i % run_fours * 4;
  const int left = channels - channel;
  const int4 four = convert_int4(load_four(in, i / run_fours * channels + channel, left));
  out[i] = convert_char4(bitselect((int4)padding, four, VECTOR(int4)(0, 1, 2, 3) < left));
}

// Adds 64 terms to the sums of two neighbouring filters, in an upper and a lower row.
static inline void multiply_quads(int* sums, uint4 upper, uint4 lower, uint4 w) {
  const uint first[4] = {upper.x, lower.x, upper.y, lower.y};
  const uint second[4] = {upper.z, lower.z, upper.w, lower.w};
  add_byte_products(sums, first, w.x, w.y);
  add_byte_products(sums, second, w.z, w.w);
}

#define THREAD_ROWS (TILE_ROWS / 8)
#define BLOCKS (TILE_FILTERS / 8)

// A warp makes a tile. Here `shape` counts quads as its channels.
kernel void conv_bytes(uint items, global const uint4* in, global const uint4* weights,
                       global const Values* restrict per_filter, global const int4* offsets,
                       global const Term* terms, global Result* restrict out, Convolution shape,
                       uint rows, uint steps, Numbers numbers, int weight_zero) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint line = i % 32 / 4, column = i % 4;
  const Tile tile = tile_of(shape, i / 32, TILE_ROWS, TILE_FILTERS / 4);
  const uint across = (shape.filters / shape.groups + TILE_FILTERS - 1) / TILE_FILTERS;
  weights += i / 32 % (across * shape.groups) * steps * BLOCKS * 32 + i % 32;
  terms += column;
  Term term = *terms;
  const uint4 padding = INT8 ? as_uint((char4)numbers.input_zero) : 0;

  Origin origins[THREAD_ROWS];
#pragma unroll
  for (int r = 0; r < THREAD_ROWS; ++r) {
    origins[r] = origin_of(shape, min(tile.first_row + 8 * r + line, rows - 1),
                           tile.group * (shape.channels / shape.groups));
  }
  int sums[THREAD_ROWS / 2][BLOCKS][4] = {0}, of_inputs[THREAD_ROWS / 2][4] = {0};
#pragma unroll 1
  for (uint step = 0; step < steps; ++step, weights += BLOCKS * 32) {
    uint4 x[THREAD_ROWS];
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; ++r) {
      x[r] = is_inside(shape, origins[r], term) ? in[origins[r].at + term.offset] : padding;
    }
    terms += 4;
    term = *terms;
    uint4 w[BLOCKS];
#pragma unroll
    for (int block = 0; block < BLOCKS; ++block) w[block] = weights[32 * block];
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; r += 2) {
#pragma unroll
      for (int block = 0; block < BLOCKS; ++block) {
        multiply_quads(sums[r / 2][block], x[r], x[r + 1], w[block]);
      }
      if (WEIGHT_ZERO) multiply_quads(of_inputs[r / 2], x[r], x[r + 1], 0x01010101U);
    }
  }

#pragma unroll
  for (int block = 0; block < BLOCKS; block += 2) {
    const uint four = tile.first_four + 2 * block + column;
    if (four > tile.last_four) break;
    const uint4 offset = INT8 ? as_uint4(offsets[four]) : 0;
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; ++r) {
      const uint row = tile.first_row + 8 * r + line;
      if (row >= rows) break;
      const int *low = sums[r / 2][block] + r % 2 * 2, *high = sums[r / 2][block + 1] + r % 2 * 2;
      // The parts may wrap around, though the whole fits.
      const uint4 total = VECTOR(uint4)(low[0], low[1], high[0], high[1]) + offset -
                          (uint)weight_zero * of_inputs[r / 2][r % 2 * 2];
      store_results(out, row, shape.filters, four,
                    results_of(as_int4(total), per_filter, four, numbers));
    }
  }
}
