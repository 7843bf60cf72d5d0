// Offsets, pitches and the width count units of 1, 4 or 16 bytes. A work-item moves one, or in a
// copy that is larger than a launch, several.
kernel void copy_rows(uint items, global const uchar* from, global uchar* to, ulong from_offset,
                      ulong from_pitch, ulong to_offset, ulong to_pitch, ulong width, ulong count,
                      uint unit) {
  if (get_global_id(0) >= items) return;
  for (ulong i = get_global_id(0); i < count; i += items) {
    const ulong row = i / width, column = i - row * width;
    const ulong source = from_offset + row * from_pitch + column;
    const ulong goal = to_offset + row * to_pitch + column;
    if (unit == 16) {
      ((global uint4*)to)[goal] = ((global const uint4*)from)[source];
    } else if (unit == 4) {
      ((global uint*)to)[goal] = ((global const uint*)from)[source];
    } else {
      to[goal] = from[source];
    }
  }
}
