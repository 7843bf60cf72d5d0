// The steps that move spikes, or change their form.

#include "bitspike/gpu/parts/bit_planes.cl"
#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/steps/spikes/arguments.h"
#include "bitspike/gpu/steps/streams/encoder.cl"

// The elements that byte `byte` of a packed row stands for.
static inline int8 load_eight(global const int* in, uint row, uint elements, uint byte) {
  const uint at = row * elements + 8 * byte;
  const int left = elements - 8 * byte;
  return VECTOR(int8)(load_four(in, at, left), load_four(in, at + 4, left - 4));
}

static inline uchar byte_of(int8 bits) {
  bits = (bits & 1) << VECTOR(int8)(0, 1, 2, 3, 4, 5, 6, 7);
  const int4 four = bits.lo | bits.hi;
  return four.x | four.y | four.z | four.w;
}

kernel void pack_spikes(uint items, global const int* in, global uchar* out, uint elements,
                        uint row_bytes) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  out[i] = byte_of((load_eight(in, i / row_bytes, elements, i % row_bytes) & INT_MAX) != 0);
}

// `part` counts the used blocks of all sequences. Gives the first element's word, and the step of
// its lowest bit, which wraps if it is before the first.
static inline global const uint* block_of(Trains trains, global const uint* in, uint part,
                                          uint* step) {
  const uint block = trains.first / 32 + part % trains.used_blocks;
  *step = 32 * block - trains.first;
  return in + (size_t)(part / trains.used_blocks) * trains.elements * trains.blocks +
         block * trains.block_stride;
}

// A work-item turns 32 cycles of 32 elements.
kernel void pack_trains(uint items, global const uint* in, global uint* out, Trains trains,
                        uint row_words) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint word = i % row_words, part = i / row_words;
  uint step, words[32];
  in = block_of(trains, in, part, &step);
#pragma unroll
  for (uint j = 0; j < 32; ++j) {
    const uint element = 32 * word + j;
    words[j] = element < trains.elements ? in[element * trains.element_stride] : 0;
  }
  turn_words(words);
  out += part / trains.used_blocks * trains.steps * row_words + word;
#pragma unroll
  for (uint j = 0; j < 32; ++j) {
    if (step + j < trains.steps) out[(step + j) * row_words] = words[j];
  }
}

// A work-item spreads 32 cycles of one element. `one` has the bits of a spike.
kernel void unpack_trains(uint items, global const uint* in, global uint* out, Trains trains,
                          uint one) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint element = i % trains.elements, part = i / trains.elements;
  uint step;
  const uint bits = block_of(trains, in, part, &step)[element * trains.element_stride];
  out += part / trains.used_blocks * trains.steps * trains.elements + element;
  for (uint j = 0; j < 32; ++j) {
    if (step + j < trains.steps) out[(step + j) * trains.elements] = (bits >> j & 1) * one;
  }
}

// A work-item makes 16 bytes of 0 or 1.
kernel void spikes_to_bytes(uint items, global const ushort* in, global uint4* out) {
  const uint i = get_global_id(0);
  if (i < items) out[i] = ((uint4)in[i] >> VECTOR(uint4)(0, 4, 8, 12) & 15) * 0x204081 & 0x01010101;
}

// A work-item draws the numbers of one block of one stream, and compares each with its level.
kernel void stream_bits(uint items, global const int* restrict levels, global int* restrict out,
                        Generator generator, global const uint* restrict sequence, Streaming of) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint elements = of.pixels * of.channels, blocks = (generator.length + 31) / 32;
  const uint element = i % elements, sample = i / elements / of.used_blocks;
  const uint part = of.first_cycle / 32 + i / elements % of.used_blocks;
  const uint period = part / blocks, block = part % blocks;

  uint numbers[32] = {0};
  if (generator.kind == from_philox) {
    const PhiloxStream stream = {generator.seed, generator.site,
                                 element % of.channels * of.pixels + element / of.channels,
                                 of.first_sample + sample, of.first_period + period};
#pragma unroll
    for (uint quad = 0; quad < 6; ++quad) {
      if (4 * quad >= generator.bits) continue;
      const PhiloxBlock planes = philox_planes(stream, block, quad);
#pragma unroll
      for (uint j = 0; j < 4; ++j) numbers[31 - 4 * quad - j] = planes.word[j];
    }
    turn_words(numbers);
  }

  levels += sample * (of.is_constant ? 1 : of.steps) * elements + element;
  out += sample * of.steps * elements + element;
#pragma unroll
  for (uint j = 0; j < 32; ++j) {
    const uint cycle = 32 * block + j, step = period * generator.length + cycle - of.first_cycle;
    if (cycle >= generator.length || step >= of.steps) continue;
    const int level = levels[of.is_constant ? 0 : step * elements];
    const uint number = sequence ? sequence[cycle] : numbers[j] >> (32 - generator.bits);
    out[step * elements] = number < abs(level) ? (level < 0 ? -1 : 1) : 0;
  }
}
