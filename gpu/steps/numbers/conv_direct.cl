// A convolution without local memory, for narrow groups and limited accumulators. A work-item makes
// four neighbouring filters of ROWS rows. `weights` is (taps, group channels, filters in fours).

#include "bitspike/gpu/steps/numbers/conv_numbers.cl"

typedef struct {
  Totals totals;
  int4 overflowed;
} Accumulator;

static inline void add_products(Accumulator* to, Four inputs, Values w, Numbers numbers) {
  const Totals exact = multiply_add(values_of(inputs, numbers), w, to->totals);
#if LIMITED
#define KEPT(i) accumulated(exact.i, numbers.accumulator_bits, numbers.wraps)
  to->totals = VECTOR(Totals)(KEPT(x), KEPT(y), KEPT(z), KEPT(w));
  to->overflowed |= convert_int4(to->totals != exact);
#else
  to->totals = exact;
#endif
}

// Adds the products of one channel, with the inputs that `read` makes from `at`.
#define ADD_CHANNEL(read)                                             \
  {                                                                   \
    const Values w = *weights;                                        \
    weights += fours;                                                 \
    _Pragma("unroll") for (int r = 0; r < ROWS; ++r) {                \
      const uint at = origins[r].at + term.offset + channel;          \
      add_products(sums + r, inside[r] ? read : padding, w, numbers); \
    }                                                                 \
  }

kernel void conv_direct(uint items, global const Unit* in, global const Values* weights,
                        global const Values* per_filter, global Result* out, global uint* tallies,
                        Convolution shape, uint rows, Numbers numbers) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint fours = (shape.filters + 3U) / 4;
  const uint four = i % fours, first_row = i / fours * ROWS;
  const uint channels = shape.channels / shape.groups;
  const bool depthwise = channels == 1 && shape.filters == shape.groups && shape.filters % 4 == 0;
  // The first channel of each filter.
  uint4 first = 4 * four + VECTOR(uint4)(0, 1, 2, 3);
  if (!depthwise) {
    first = min(first, VECTOR(uint4)(shape.filters - 1));
    first = first / (uint)(shape.filters / shape.groups) * channels;
  }
  const uint4 apart = first - first.x;
  const Four padding = (Unit)(INT8 ? numbers.input_zero : 0);
  weights += four;

  Origin origins[ROWS];
  Accumulator sums[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    origins[r] = origin_of(shape, min(first_row + r, rows - 1), first.x);
    sums[r].totals = first_totals(per_filter, four);
    sums[r].overflowed = 0;
  }
  for (int ky = 0; ky < shape.rows.taps; ++ky) {
    for (int kx = 0; kx < shape.columns.taps; ++kx) {
      Term term = {ky * shape.rows.dilation, kx * shape.columns.dilation};
      term.offset = ((uint)term.dy * shape.columns.size + term.dx) * shape.channels;
      bool inside[ROWS];
#pragma unroll
      for (int r = 0; r < ROWS; ++r) inside[r] = is_inside(shape, origins[r], term);
      uint channel = 0;
      if (depthwise) {
        ADD_CHANNEL(*(global const Four*)(in + at))
      } else if (apart.w == 0) {
        for (; channel < channels; ++channel) ADD_CHANNEL((Four)in[at])
      } else {
        for (; channel < channels; ++channel) {
          ADD_CHANNEL(VECTOR(Four)(in[at], in[at + apart.y], in[at + apart.z], in[at + apart.w]))
        }
      }
    }
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (first_row + r >= rows) break;
    // True is -1 in a vector. The weights of filters past the last are zero, and never overflow.
    const int4 overflows = -sums[r].overflowed;
    const int count = overflows.x + overflows.y + overflows.z + overflows.w;
    if (count > 0) atomic_add(tallies + numbers.tally, count);
    store_results(out, first_row + r, shape.filters, four,
                  results_of(sums[r].totals, per_filter, four, numbers));
  }
}
