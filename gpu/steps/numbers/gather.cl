// Makes the `count` moves, (from, to), of one operand in each sample. With no elements, it fills.
kernel void move_elements(uint items, global const uint* in, global uint* out,
                          global const uint2* moves, uint count, uint in_elements,
                          uint out_elements, float fill) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint sample = i / count;
  const uint2 move = moves[i % count];
  out[sample * out_elements + move.y] =
      in_elements > 0 ? in[sample * in_elements + move.x] : as_uint(fill);
}
