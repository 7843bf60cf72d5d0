// A convolution with one cycle of each weight's stream. See cycle_conv.cpp for the sums and terms.

#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/spikes/arguments.h"
#include "bitspike/gpu/steps/spikes/spike_trains.cl"

// The weight for a bit of the word `at` of one cycle of the table, or -1 for none.
static inline int weight_at(CycleLayer layer, uint at, uint bit) {
  const Convolution shape = layer.shape;
  const uint filters = shape.filters / shape.groups, channels = shape.channels / shape.groups;
  const uint taps = shape.rows.taps * shape.columns.taps;
  const uint own = at % layer.width, term = at / layer.width % layer.words * 32 + bit;
  const uint filter = at / layer.width / layer.words * filters + own;
  if (own >= filters || term >= channels * taps) return -1;
  return (filter * channels + term % channels) * taps + term / channels;
}

// Writes (cycles, groups, words, width). A work-item turns one block of 32 weights' streams.
kernel void tabulate_cycles(uint items, global const int* weights, global uint* table,
                            Generator generator, global const uint* numbers, CycleLayer layer,
                            uint first_cycle, uint cycles) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint line = layer.shape.groups * layer.words * layer.width, at = i % line;
  const uint block = first_cycle / 32 + i / line;

  uint streams[32], words[32];
#pragma unroll 1
  for (uint j = 0; j < 32; ++j) {
    const int weight = weight_at(layer, at, j);
    streams[j] = weight < 0 ? 0
                            : encode_block(generator, numbers, weight, (uint2)0, block,
                                           abs(weights[weight]));
  }
#pragma unroll
  for (uint j = 0; j < 32; ++j) words[j] = streams[j];
  turn_words(words);
#pragma unroll
  for (uint j = 0; j < 32; ++j) {
    const uint cycle = 32 * block + j - first_cycle;
    if (cycle < cycles) table[(size_t)cycle * line + at] = words[j];
  }
}

// Writes them as one cycle of the table, and adds to offsets of zero.
kernel void tabulate_signs(uint items, global const int* weights, global uint* signs,
                           global uint* offsets, CycleLayer layer) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  uint bits = 0;
  for (uint j = 0; j < 32; ++j) {
    const int weight = weight_at(layer, i, j);
    if (weight >= 0 && weights[weight] < 0) bits |= 1U << j;
  }
  signs[i] = bits;
  const uint all_planes = layer.is_signed ? ~0U : (1U << layer.planes) - 1;
  atomic_add(offsets + i / layer.width / layer.words * layer.width + i % layer.width,
             popcount(bits) * all_planes);
}

// Writes (rows, planes, row_words), the most significant plane first.
kernel void pack_planes(uint items, global const int* in, global uchar* out, CycleLayer layer,
                        uint elements) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint row_bytes = 4 * layer.row_words, row = i / row_bytes, byte = i % row_bytes;
  const int8 levels = load_eight(in, row, elements, byte);
  out += (size_t)row * layer.planes * row_bytes + byte;
  for (int plane = layer.planes - 1; plane >= 0; --plane, out += row_bytes) {
    *out = byte_of(levels >> plane);
  }
}

// Writes (steps, groups, planes, words, padded places). A work-item makes gathered_words of a
// window.
kernel void gather_windows(uint items, global const uint* restrict rows,
                           global const Piece* restrict pieces,
                           global const uint* restrict first_pieces, global uint* restrict windows,
                           CycleLayer layer, Span span) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const Convolution shape = layer.shape;
  const uint parts = (layer.words + gathered_words - 1) / gathered_words;
  const uint place = i % span.places, first = i / span.places % parts * gathered_words;
  const uint sheet = i / span.places / parts;
  const uint plane = sheet % layer.planes, group = sheet / layer.planes % shape.groups;
  const uint step = span.first_step + sheet / layer.planes / shape.groups;
  const uint pixels = shape.rows.outputs * shape.columns.outputs;
  const Corner corner = corner_of(shape.rows, shape.columns, place % pixels);
  const int line_bits = shape.columns.size * shape.channels;
  const int left = corner.x * shape.channels + group * (shape.channels / shape.groups);
  rows += ((size_t)(place / pixels * span.steps + step) * layer.planes + plane) * layer.row_words;
  windows += (size_t)sheet * layer.words * span.padded_places + place;

  for (uint word = first; word < min(first + gathered_words, layer.words); ++word) {
    uint bits = 0;
    for (uint p = first_pieces[word]; p < first_pieces[word + 1]; ++p) {
      const Piece piece = pieces[p];
      const int y = corner.y + piece.dy, start = left + piece.offset;
      const int from = max(start, 0), count = min(start + piece.count, line_bits) - from;
      if (count <= 0 || !contains(shape.rows, y)) continue;
      const uint at = y * line_bits + from;
      const uint field = upsample(rows[at / 32 + 1], rows[at / 32]) >> at % 32;
      bits |= (field & ~0U >> (32 - count)) << (piece.shift + from - start);
    }
    windows[(size_t)word * span.padded_places] = bits;
  }
}

// A work-item makes four filters at 8 places of one step.
kernel void count_cycles(uint items, global const uint4* windows, global const uint4* table,
                         global const uint4* signs, global const uint4* offsets, global int* out,
                         CycleLayer layer, Span span) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const Convolution shape = layer.shape;
  const uint fours = layer.width / 4, eights = span.padded_places / 8;
  const uint four = i % fours, eight = i / fours % eights, sheet = i / fours / eights;
  const uint group = sheet % shape.groups, step = sheet / shape.groups;
  const size_t cycle = (span.phase + step) % span.cycles;
  windows += ((size_t)sheet * layer.planes * layer.words * eights + eight) * 2;
  table += (cycle * shape.groups + group) * layer.words * fours + four;
  signs += group * layer.words * fours + four;

  uint4 sums[8] = {0};
  for (uint plane = 0; plane < layer.planes; ++plane) {
#pragma unroll
    for (int j = 0; j < 8; ++j) sums[j] *= plane == 1 && layer.is_signed ? -2U : 2U;
#pragma unroll 2
    for (uint word = 0; word < layer.words; ++word, windows += 2 * eights) {
      const uint4 w = table[word * fours], negative = signs[word * fours];
      const uint4 low = windows[0], high = windows[1];
      const uint x[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
      for (int j = 0; j < 8; ++j) sums[j] += popcount((x[j] & w) ^ negative);
    }
  }

  const uint filters = shape.filters / shape.groups;
  const uint pixels = shape.rows.outputs * shape.columns.outputs;
  const uint4 offset = offsets[group * fours + four];
  uint pixel = 8 * eight % pixels, row = 8 * eight / pixels * span.steps + span.first_step + step;
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    if (8 * eight + j >= span.places) break;
    store_four(out, (row * pixels + pixel) * shape.filters + group * filters + 4 * four,
               filters - 4 * four, as_int4(sums[j] - offset));
    if (++pixel < pixels) continue;
    pixel = 0;
    row += span.steps;
  }
}
