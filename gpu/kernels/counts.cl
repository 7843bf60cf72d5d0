// What comes before and after a product, and the table of counts that can replace it.

// Gives runs of an odd number of words a last word of zeros.
kernel void pad_runs(uint items, global const ulong* in, global ulong* out, uint run_words) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint run = i / (run_words + 1);
  out[i] = i - run * (run_words + 1) < run_words ? in[i - run] : 0;
}

// The ones of each run, in `parts` pieces that take its quads in turn.
kernel void count_ones(uint items, global const ulong2* runs, global long* out, uint run_quads,
                       uint parts) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  runs += i / parts * run_quads;
  ulong2 ones = 0;
  for (uint quad = i % parts; quad < run_quads; quad += parts) ones += popcount(runs[quad]);
  out[i] = ones.x + ones.y;
}

kernel void sum_parts(uint items, global const long* in, global long* out, uint parts) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  long sum = 0;
  for (uint part = 0; part < parts; ++part) sum += in[i * parts + part];
  out[i] = sum;
}

static inline long sum_of_slices(global const int* slices, uint count, uint items, uint i) {
  long sum = 0;
  for (uint slice = 0; slice < count; ++slice) sum += slices[(size_t)slice * items + i];
  return sum;
}

kernel void sum_slices(uint items, global const int* slices, global int* out, uint count) {
  const uint i = get_global_id(0);
  if (i < items) out[i] = (int)sum_of_slices(slices, count, items, i);
}

kernel void and_counts(uint items, global const int* slices, global long* out, uint count) {
  const uint i = get_global_id(0);
  if (i < items) out[i] = sum_of_slices(slices, count, items, i);
}

// Two runs match in cycles - |x| - |w| + 2 |x AND w| places.
kernel void xnor_counts(uint items, global const int* slices, global long* out, uint count,
                        Convolution shape, long run_cycles, global const long* input_ones,
                        global const long* weight_ones) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint filter = i % shape.filters;
  input_ones += filter / (shape.filters / shape.groups);
  weight_ones += filter * shape.rows.taps * shape.columns.taps;
  const Corner corner = corner_of(shape.rows, shape.columns, i / shape.filters);
  long sum = 2 * sum_of_slices(slices, count, items, i);
  FOR_EACH_TAP(shape, corner)
  sum += run_cycles - input_ones[pixel * shape.groups] - weight_ones[tap];
  out[i] = sum;
}

// A work-item sums 8 filters of one output pixel over one slice of the channels. `table` is that
// of core/count_table.hpp.
kernel void look_up_counts(uint items, global const int* levels, global const int4* table,
                           global int* slices, Convolution shape, uint rows, uint table_levels,
                           uint slice_channels) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint channels = shape.channels / shape.groups;
  const uint filters = shape.filters / shape.groups;
  const uint eights = (filters + 7) / 8;
  const uint eight = i % eights;
  const uint group = i / eights % shape.groups;
  const uint slice_row = i / eights / shape.groups;
  const uint first = group * channels + slice_row / rows * slice_channels;
  const uint end = min(first + slice_channels, (group + 1) * channels);
  const uint level_entries = shape.rows.taps * shape.columns.taps * eights;
  const Corner corner = corner_of(shape.rows, shape.columns, slice_row % rows);

  int8 sums = 0;
  FOR_EACH_TAP(shape, corner) {
    global const int* inputs = levels + pixel * shape.channels;
    global const int4* entries = table + tap * eights + eight;
#pragma unroll 4
    for (uint c = first; c < end; ++c) {
      const int level = inputs[c];
      // Every zero reads the first level of the first channel, which stays in the nearest cache.
      const uint at = level == 0 ? 0 : (c * table_levels + abs(level)) * level_entries;
      sums += convert_int8(as_short8(entries[at])) * (level < 0 ? -1 : 1);
    }
  }

  global int* out = slices + (size_t)slice_row * shape.filters + group * filters + 8 * eight;
  if (filters % 8 == 0) {
    *(global int8*)out = sums;
    return;
  }
  const int values[8] = {sums.s0, sums.s1, sums.s2, sums.s3, sums.s4, sums.s5, sums.s6, sums.s7};
#pragma unroll
  for (uint f = 0; f < 8; ++f) {
    if (8 * eight + f < filters) out[f] = values[f];
  }
}
