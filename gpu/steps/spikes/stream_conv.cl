// A streaming layer. A work-item takes 8 filters of one output pixel of one sequence through all
// cycles, with its counter-adders in registers. Without adders it takes one block of 32 cycles.
// With LAYER, the program is for one layer only. See stream_conv.cpp.

#include "bitspike/gpu/steps/spikes/arguments.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_FILTER _Pragma("unroll") for (int j = 0; j < stream_filters; ++j)
// A small window's signs then stay in registers.
#if SMALL_WINDOW
#define WINDOW_LOOP _Pragma("unroll")
#else
#define WINDOW_LOOP
#endif

INLINE uint2 word_of(StreamLayer layer, global const uint* frame, int word) {
  return layer.rails == 2 ? ((global const uint2*)frame)[word] : VECTOR(uint2)(frame[word], 0);
}

// So many bits of both rails, from bit `shift` of that word on.
INLINE uint2 field_of(StreamLayer layer, global const uint* frame, int word, uint shift,
                      int count) {
  const bool straddles = layer.column_step % 32 != 0 && layer.line_words > 1;
  const uint2 low = word_of(layer, frame, word);
  const uint2 high = straddles ? word_of(layer, frame, word + 1) : (uint2)0;
  const uint2 field = VECTOR(uint2)((uint)(upsample(high.x, low.x) >> shift),
                                    (uint)(upsample(high.y, low.y) >> shift));
  return field & ~0U >> (32 - count);
}

INLINE void count_word(StreamLayer layer, uint4* counts, uint2 x, global const uint4* bits,
                       global const uint4* signs) {
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    const uint4 w = bits[j], negative = signs[j];
    counts[j] += popcount((x.x & w) ^ negative);
    if (layer.rails == 2) counts[j] -= popcount((x.y & w) ^ negative);
  }
}

// The lines of the window are joined into words as they are read.
INLINE void count_window(StreamLayer layer, uint4* counts, global const uint* frame, uint shift,
                         global const uint4* bits, global const uint4* signs) {
  const int fours = (layer.filters + stream_filters - 1) / stream_filters * 2;
  uint2 pending = 0;
  int filled = 0, at = 0;
  WINDOW_LOOP for (int line = 0; line < layer.lines; ++line) {
    WINDOW_LOOP for (int word = 0; 32 * word < layer.line_bits; ++word) {
      const int count = layer.line_bits % 32 == 0 ? 32 : min(32, layer.line_bits - 32 * word);
      const uint2 field = field_of(layer, frame, line * layer.line_words + word, shift, count);
      pending += field << (uint)filled;
      if (filled + count >= 32) {
        count_word(layer, counts, pending, bits + at, signs + at);
        at += fours;
        pending = field >> 1U >> (uint)(31 - filled);
      }
      filled = (filled + count) & 31;
    }
  }
  if (filled > 0) count_word(layer, counts, pending, bits + at, signs + at);
}

// What they hold is raised by half their range, so one test finds that none has overflowed.
typedef struct {
  int held[stream_filters];
  uint ones[stream_filters], minus_ones[stream_filters];
  uint overflows;
} Adders;

INLINE int middle_of(StreamLayer layer) { return 1 << (layer.kind.bits - 1); }

// `step_int_neuron`, as far as a counter-adder needs it.
INLINE void add_cycle(StreamLayer layer, Adders* adders, const int* levels, uint bit) {
  const int middle = middle_of(layer);
  int* held = adders->held;
  uint all = 0;
  EACH_FILTER all |= held[j] += levels[j];
  if (all >> layer.kind.bits != 0) {
    EACH_FILTER {
      const int kept = held_in_neurons(layer.kind, held[j] - middle) + middle;
      adders->overflows += kept != held[j];
      held[j] = kept;
    }
  }
  EACH_FILTER {
    if (held[j] >= middle + layer.threshold) {
      held[j] -= layer.threshold;
      adders->ones[j] += bit;
    } else if (layer.out_rails == 2 && held[j] <= middle - layer.threshold) {
      held[j] += layer.threshold;
      adders->minus_ones[j] += bit;
    }
    if (layer.lowest > -middle) held[j] = max(held[j], middle + layer.lowest);
  }
}

kernel __attribute__((reqd_work_group_size(default_group_size, 1, 1))) void stream_conv(
    uint items, global const uint* restrict frames, global const uint4* restrict table,
    global const uint4* restrict signs, global const int* restrict levels,
    global const int* restrict was, global int* restrict next, global uint* restrict out,
    global uint* tallies, uint tally, uint steps, Cycles cycles, StreamLayer any_layer) {
#ifdef LAYER
  const StreamLayer layer = {LAYER};
#else
  const StreamLayer layer = any_layer;
#endif
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint parts = (layer.filters + stream_filters - 1) / stream_filters,
             blocks = (steps + 31) / 32;
  const uint pixel = i % layer.pixels, part = i / layer.pixels % parts,
             task = i / layer.pixels / parts;
  const bool adds = layer.out_rails > 0;
  const uint sequence = adds ? task : task / blocks, first_block = adds ? 0 : task % blocks;
  const uint outputs = layer.pixels * layer.filters,
             output = pixel * layer.filters + part * stream_filters;
  const int filters =
      layer.filters % stream_filters == 0 ? stream_filters : layer.filters - part * stream_filters;
  const uint left = pixel % layer.columns * layer.column_step;
  const size_t first_row = (size_t)sequence * steps + 32 * first_block;
  frames += (first_row * layer.frame_words + pixel / layer.columns * layer.row_step + left / 32) *
            layer.rails;
  table += 2 * part;
  signs += 2 * part;
  levels += part * stream_filters * layer.sums + (layer.rails == 2 ? layer.sums / 2 : 0);
  out += (adds ? (size_t)sequence * blocks * layer.out_rails : first_row) * outputs + output;

  Adders adders;
  adders.overflows = 0;
  if (adds) {
    was += (size_t)sequence * outputs + output;
    EACH_FILTER adders.held[j] = (j < filters ? was[j] : 0) + middle_of(layer);
  }
  uint cycle = (cycles.phase + 32 * first_block) % cycles.length;
  for (uint block = first_block; block < (adds ? blocks : first_block + 1); ++block) {
    EACH_FILTER adders.ones[j] = adders.minus_ones[j] = 0;
    const uint end = steps - 32 * block < 32 ? 1U << steps % 32 : 0;
    uint bit = 1;
#pragma unroll 1
    do {
      uint4 counts[2];
      counts[0] = counts[1] = (uint4)0;
      count_window(layer, counts, frames, left % 32, table + cycle * layer.words * parts * 2,
                   signs);
      const uint count[stream_filters] = {counts[0].x, counts[0].y, counts[0].z, counts[0].w,
                                          counts[1].x, counts[1].y, counts[1].z, counts[1].w};
      int level[stream_filters];
      EACH_FILTER level[j] = (levels + j * layer.sums)[(int)count[j]];
      if (adds) {
        add_cycle(layer, &adders, level, bit);
      } else {
        EACH_FILTER if (j < filters) out[j] = level[j];
        out += outputs;
      }
      frames += layer.frame_words * layer.rails;
      cycle = cycle + 1 < cycles.length ? cycle + 1 : 0;
      bit *= 2;
    } while (bit != end);
    EACH_FILTER {
      if (layer.out_rails > 0 && j < filters) out[j] = adders.ones[j];
      if (layer.out_rails > 1 && j < filters) out[outputs + j] = adders.minus_ones[j];
    }
    out += layer.out_rails * outputs;
  }
  if (!adds) return;
  next += (size_t)sequence * outputs + output;
  EACH_FILTER if (j < filters) next[j] = adders.held[j] - middle_of(layer);
  if (adders.overflows != 0) atomic_add(tallies + tally, adders.overflows);
}
