// The small steps on the rails between streaming layers. Unless it says otherwise, a work-item
// takes one block of 32 cycles of one element.

#include "bitspike/core/rules/levels.h"
#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/spikes/spike_trains.cl"

// `block` counts through all sequences.
static inline uint first_row_of(RailBatch of, uint block) {
  return block / of.blocks * of.steps + block % of.blocks * 32;
}

static inline uint steps_in(RailBatch of, uint block) {
  return min(32U, of.steps - block % of.blocks * 32);
}

static inline uint2 load_rails(global const uint* rails, RailBatch of, uint block, uint element) {
  rails += (size_t)block * of.count * of.elements + element;
  return VECTOR(uint2)(rails[0], of.count == 2 ? rails[of.elements] : 0);
}

static inline void store_rails(global uint* rails, RailBatch of, uint i, uint ones,
                               uint minus_ones) {
  rails += (size_t)(i / of.elements) * of.count * of.elements + i % of.elements;
  rails[0] = ones;
  if (of.count == 2) rails[of.elements] = minus_ones;
}

kernel void pack_rails(uint items, global const int* levels, global uint* out, RailBatch of) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  levels += first_row_of(of, i / of.elements) * of.elements + i % of.elements;
  uint ones = 0, minus_ones = 0;
  for (uint j = 0, steps = steps_in(of, i / of.elements); j < steps; ++j) {
    const int level = levels[j * of.elements];
    ones |= (uint)(level > 0) << j;
    minus_ones |= (uint)(level < 0) << j;
  }
  store_rails(out, of, i, ones, minus_ones);
}

kernel void unpack_rails(uint items, global const uint* in, global int* levels, RailBatch of) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint2 bits = load_rails(in, of, i / of.elements, i % of.elements);
  levels += first_row_of(of, i / of.elements) * of.elements + i % of.elements;
  for (uint j = 0, steps = steps_in(of, i / of.elements); j < steps; ++j) {
    levels[j * of.elements] = (bits.x >> j & 1) - (bits.y >> j & 1);
  }
}

// Its cycles may lie in several blocks and periods of the stream.
kernel void stream_rails(uint items, global const int* levels, global uint* out, RailBatch of,
                         Generator generator, global const uint* numbers, Streaming from) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint element = i % of.elements, block = i / of.elements, sequence = block / of.blocks;
  const uint stream = element % from.channels * from.pixels + element / from.channels;
  const int level = levels[sequence * of.elements + element];
  uint bits = 0;
  for (uint done = 0, steps = steps_in(of, block); done < steps;) {
    const uint time = from.first_cycle + block % of.blocks * 32 + done,
               cycle = time % generator.length;
    const uint count = min(min(32 - cycle % 32, generator.length - cycle), steps - done);
    const uint2 moment =
        VECTOR(uint2)(from.first_sample + sequence, from.first_period + time / generator.length);
    const uint word = encode_block(generator, numbers, stream, moment, cycle / 32, abs(level));
    bits |= (word >> cycle % 32 & ~0U >> (32 - count)) << done;
    done += count;
  }
  store_rails(out, of, i, level > 0 ? bits : 0, level < 0 ? bits : 0);
}

// A work-item writes one element's count before each block, and after the last.
kernel void count_rails(uint items, global const uint* restrict in, global const int* was,
                        global int* restrict counts, global int* next, RailBatch of) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint element = i % of.elements, first = i / of.elements * of.blocks;
  int count = was[i];
  for (uint block = first; block < first + of.blocks; ++block) {
    const uint2 bits = load_rails(in, of, block, element);
    counts[(size_t)block * of.elements + element] = count;
    count += popcount(bits.x) - popcount(bits.y);
  }
  next[i] = count;
}

static inline __attribute__((always_inline)) void raise_to_counts(int* largest, int count,
                                                                  uint ones, uint minus_ones) {
#pragma unroll
  for (int j = 0; j < 32; ++j) {
    count += (ones >> j & 1) - (minus_ones >> j & 1);
    largest[j] = max(largest[j], count);
  }
}

kernel void running_maximum(uint items, global const uint* in, global const int* counts,
                            global uint* out, RailBatch from, RailBatch to, Window window) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint block = i / to.elements, channel = i % to.elements % window.channels;
  const Corner corner = corner_of(window.rows, window.columns, i % to.elements / window.channels);
  counts += (size_t)block * from.elements + channel;

  // Within the block the largest count stays at `least` or above, which most taps never pass.
  int before = INT_MIN, least = INT_MIN;
  FOR_EACH_TAP(window, corner) {
    const int count = counts[pixel * window.channels];
    const uint minus_ones = load_rails(in, from, block, pixel * window.channels + channel).y;
    before = max(before, count);
    least = max(least, count - (int)popcount(minus_ones));
  }
  int largest[32];
#pragma unroll
  for (int j = 0; j < 32; ++j) largest[j] = least;
  FOR_EACH_TAP(window, corner) {
    const int count = counts[pixel * window.channels];
    const uint2 bits = load_rails(in, from, block, pixel * window.channels + channel);
    if (count + (int)popcount(bits.x) <= least) continue;
    if (from.count == 1) {
      raise_to_counts(largest, count, bits.x, 0);
    } else {
      raise_to_counts(largest, count, bits.x, bits.y);
    }
  }
  uint rises = 0, falls = 0;
#pragma unroll
  for (int j = 0; j < 32; ++j) {
    if (largest[j] > before) rises |= 1U << j;
    if (largest[j] < before) falls |= 1U << j;
    before = largest[j];
  }
  store_rails(out, to, i, rises, falls);
}

// Writes (rows, words of the frame, rails). A work-item turns one block of 32 elements of one rail.
kernel void turn_rails(uint items, global const uint* in, global uint* out, RailBatch of,
                       Frame frame) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint row_words = frame.words * of.count, block = i / row_words;
  const uint rail = i % row_words % of.count, word = i % row_words / of.count;
  const uint line = word / frame.line_words - frame.lines_before;
  const uint first = word % frame.line_words * 32 - frame.bits_before;
  in += ((size_t)block * of.count + rail) * of.elements;
  uint words[32];
#pragma unroll
  for (uint j = 0; j < 32; ++j) {
    const bool inside = line < frame.lines && first + j < frame.line_bits;
    words[j] = inside ? in[line * frame.line_bits + first + j] : 0;
  }
  turn_words(words);
  out += (size_t)first_row_of(of, block) * row_words + i % row_words;
  const uint steps = steps_in(of, block);
#pragma unroll
  for (uint j = 0; j < 32; ++j) {
    if (j < steps) out[(size_t)j * row_words] = words[j];
  }
}

// Writes (width, sums): what each count of stream_conv.cl stands for. Without scales, the sum.
kernel void tabulate_levels(uint items, global const Scale* scales, global const int* offsets,
                            global int* levels, StreamLayer layer) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const int filter = i / layer.sums;
  const int sum = i % layer.sums - (layer.rails == 2 ? layer.sums / 2 : offsets[filter]);
  if (filter >= layer.filters) {
    levels[i] = 0;
  } else if (layer.out_rails == 0) {
    levels[i] = sum;
  } else {
    const Scale by = scales[filter];
    levels[i] = level_of_sum(sum, by.multiplier, by.bias, by.shift);
  }
}
