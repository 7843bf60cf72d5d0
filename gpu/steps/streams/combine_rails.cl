// A negative `tally` is none.
kernel void combine_rails(uint items, global const int* in, global int* out, global uint* tallies,
                          global const int* offsets, uint pixels, uint filters, int rails,
                          int factor, int most, int tally) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const int2 counts = rails == 2 ? ((global const int2*)in)[i] : VECTOR(int2)(in[i], 0);
  if (tally >= 0 && max(counts.x, counts.y) > most) atomic_inc(tallies + tally);
  out[i] = factor * (min(counts.x, most) - min(counts.y, most)) - offsets[i / filters % pixels];
}
