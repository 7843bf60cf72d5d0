// A convolution without local memory, for narrow groups and for 64-bit sums. A work-item makes four
// neighbouring filters of one output pixel. `weights` is (taps, group channels, filters in fours).

static inline void add_products(Totals* totals, int4* overflowed, Values x, Values w,
                                Numbers numbers) {
  const Totals exact = multiply_add(x, w, *totals);
#if LIMITED
#define KEPT(i) accumulated(exact.i, numbers.accumulator_bits, numbers.wraps)
  *totals = (Totals)(KEPT(x), KEPT(y), KEPT(z), KEPT(w));
  *overflowed |= convert_int4(*totals != exact);
#else
  *totals = exact;
#endif
}

kernel void conv_direct(uint items, CONV_PARAMETERS) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint fours = (shape.filters + 3U) / 4;
  const uint four = i % fours, row = i / fours;
  const uint channels = shape.channels / shape.groups;
  const bool depthwise = channels == 1 && shape.filters == shape.groups;
  uint4 first = 4 * four + (uint4)(0, 1, 2, 3);
  if (!depthwise) {
    first = min(first, (uint)shape.filters - 1) / (uint)(shape.filters / shape.groups) * channels;
  }
  const Corner corner = corner_of(shape.rows, shape.columns, row);

  Totals totals = first_totals(terms, four);
  int4 overflowed = 0;
  FOR_EACH_TAP(shape, corner) {
    const uint at = pixel * shape.channels;
    global const Values* w = weights + tap * channels * fours + four;
    if (depthwise) {
      const Four x = load_four(in, at + first.x, shape.filters - first.x);
      add_products(&totals, &overflowed, values_of(x, numbers), *w, numbers);
    } else if (first.x == first.w) {
      for (uint c = at; c < at + channels; ++c, w += fours) {
        add_products(&totals, &overflowed, values_of((Four)in[c + first.x], numbers), *w, numbers);
      }
    } else {
      for (uint c = at; c < at + channels; ++c, w += fours) {
        const Four x = {in[c + first.x], in[c + first.y], in[c + first.z], in[c + first.w]};
        add_products(&totals, &overflowed, values_of(x, numbers), *w, numbers);
      }
    }
  }
  // True is -1 in a vector. The weights of filters past the last are zero, and never overflow.
  const int overflows = -(overflowed.x + overflowed.y + overflowed.z + overflowed.w);
  if (overflows > 0) atomic_add(tallies + numbers.tally, overflows);
  store_results(out, row, shape.filters, four, results_of(totals, terms, four, numbers));
}
