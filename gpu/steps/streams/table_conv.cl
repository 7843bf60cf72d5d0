// The tables of counts that can replace a product.

#include "bitspike/gpu/parts/window.cl"

// `Ranks::with_sign` of core/steps/ranks.hpp.
kernel void rank_levels(uint items, global const int* levels, global int* out,
                        global const uint* numbers, global const uint* firsts, uint shift) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint level = abs(levels[i]);
  uint low = firsts[level >> shift];
  for (uint high = shift == 0 ? low : firsts[(level >> shift) + 1]; low < high;) {
    const uint middle = (low + high) / 2;
    if (numbers[middle] < level) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  out[i] = levels[i] < 0 ? -(int)low : (int)low;
}

// A work-item sums 8 filters of one output pixel over one slice of the channels.
typedef struct {
  uint eights, eight, group, slice_row, first, end;
} LookUp;

static inline LookUp look_up_of(Convolution shape, uint rows, uint slice_channels) {
  const uint i = get_global_id(0);
  const uint channels = shape.channels / shape.groups;
  LookUp own;
  own.eights = (shape.filters / shape.groups + 7) / 8;
  own.eight = i % own.eights;
  own.group = i / own.eights % shape.groups;
  own.slice_row = i / own.eights / shape.groups;
  own.first = own.group * channels + own.slice_row / rows * slice_channels;
  own.end = min(own.first + slice_channels, (own.group + 1) * channels);
  return own;
}

static inline void store_looked_up(Convolution shape, LookUp own, global int* slices, int8 sums) {
  const uint filters = shape.filters / shape.groups;
  global int* out =
      slices + (size_t)own.slice_row * shape.filters + own.group * filters + 8 * own.eight;
  if (filters % 8 == 0) {
    *(global int8*)out = sums;
    return;
  }
  int values[8];
  vstore8(sums, 0, values);
#pragma unroll
  for (uint f = 0; f < 8; ++f) {
    if (8 * own.eight + f < filters) out[f] = values[f];
  }
}

// `table` is that of `count_table` in core/steps/shared_counts.hpp.
kernel void look_up_counts(uint items, global const int* ranks, global const int4* table,
                           global int* slices, Convolution shape, uint rows, uint table_ranks,
                           uint slice_channels) {
  if (get_global_id(0) >= items) return;
  const LookUp own = look_up_of(shape, rows, slice_channels);
  const uint rank_entries = shape.rows.taps * shape.columns.taps * own.eights;
  const Corner corner = corner_of(shape.rows, shape.columns, own.slice_row % rows);
  int8 sums = 0;
  FOR_EACH_TAP(shape, corner) {
    global const int* inputs = ranks + pixel * shape.channels;
    global const int4* entries = table + tap * own.eights + own.eight;
#pragma unroll 4
    for (uint c = own.first; c < own.end; ++c) {
      const int rank = inputs[c];
      // Every zero reads the first rank of the first channel, which stays in the nearest cache.
      const uint at = rank == 0 ? 0 : (c * table_ranks + abs(rank)) * rank_entries;
      sums += convert_int8(as_short8(entries[at])) * (rank < 0 ? -1 : 1);
    }
  }
  store_looked_up(shape, own, slices, sums);
}

// From the spaced table of core/steps/shared_counts.hpp: the nearest row, corrected by the cycles
// between that and the input's rank.
kernel void look_up_spaced(uint items, global const int* ranks, global const int8* table,
                           global int* slices, Convolution shape, uint rows, uint table_ranks,
                           uint slice_channels, global const int8* columns,
                           global const int* first_ones, uint spacing, uint length) {
  if (get_global_id(0) >= items) return;
  const LookUp own = look_up_of(shape, rows, slice_channels);
  const uint rank_entries = shape.rows.taps * shape.columns.taps * own.eights;
  const Corner corner = corner_of(shape.rows, shape.columns, own.slice_row % rows);
  int8 sums = 0;
  FOR_EACH_TAP(shape, corner) {
    global const int* inputs = ranks + pixel * shape.channels;
    const uint entry = tap * own.eights + own.eight;
    for (uint c = own.first; c < own.end; ++c) {
      const uint rank = abs(inputs[c]);
      if (rank == 0) continue;
      const uint nearest = (rank + spacing / 2) / spacing, edge = min(nearest * spacing, length);
      const int8 counts = table[(c * table_ranks + nearest) * rank_entries + entry];
      const int8 weights = columns[c * rank_entries + entry], magnitudes = as_int8(abs(weights));
      int8 ones = 0;
      for (uint cycle = min(rank, edge); cycle < max(rank, edge); ++cycle) {
        // By the sign, since Oclgrind takes a true comparison of vectors here for 255, not -1.
        ones -= (first_ones[cycle] - 1 - magnitudes) >> 31;
      }
      const int8 negative = weights >> 31 ^ (rank < edge ? -1 : 0);
      sums += (counts + ((ones ^ negative) - negative)) * (inputs[c] < 0 ? -1 : 1);
    }
  }
  store_looked_up(shape, own, slices, sums);
}
