// The forms in which the kernels of `SpikeDense` take their weights, from (outputs, inputs).

#include "bitspike/gpu/steps/spikes/spike_dense.h"

// Writes (inputs, outputs in fours) and then a row of zeros, with `size` bytes for each.
kernel void weights_by_input(uint items, global const int* weights, global char* out, uint inputs,
                             uint outputs, uint size) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint width = (outputs + 3) / 4 * 4, input = i / width, output = i % width;
  const int weight = input < inputs && output < outputs ? weights[output * inputs + input] : 0;
  if (size == 1) out[i] = weight;
  if (size == 2) ((global short*)out)[i] = weight;
  if (size == 4) ((global int*)out)[i] = weight;
}

// Writes (outputs, run).
kernel void weights_as_bytes(uint items, global const int* weights, global char* out, uint inputs,
                             uint run) {
  const uint i = get_global_id(0);
  if (i < items) out[i] = i % run < inputs ? weights[i / run * inputs + i % run] : 0;
}

// Writes (tiles, stages, halves, lines of 128 bytes) over zeros, as spike_wgmma.cl holds them in
// local memory. An output's line is its `fragment_line`.
kernel void weights_in_stages(uint items, global const int* weights, global char* out, uint inputs,
                              uint depth) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint input = i % inputs, tile = i / inputs / wgmma_tile_outputs;
  const uint own = i / inputs % wgmma_tile_outputs;
  const uint line = own / 16 * 16 + own / 2 % 2 * 8 + own % 16 / 4 * 2 + own % 2;
  // Each of four threads has 64 inputs, and takes every eighth of 32 into one register.
  const uint part = input / wgmma_stage_inputs * 2 + input / 32 % 2;
  const uint quad = (input % 8) ^ (line % 8);
  out +=
      (size_t)tile * wgmma_tile_outputs * depth + ((size_t)part * wgmma_tile_outputs + line) * 128;
  out[16 * quad + input / 64 % 4 * 4 + input / 8 % 4] = weights[i];
}
