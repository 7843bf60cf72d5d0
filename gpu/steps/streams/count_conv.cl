// What comes before and after a product.

#include "bitspike/gpu/parts/window.cl"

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
