// Steps that make each output from one place of their operands. `items` is the size of the result.

kernel void relu(uint items, global const int* in, global int* out, int is_real) {
  const uint i = get_global_id(0);
  if (i < items) out[i] = is_real ? as_int(relu_real(as_float(in[i]))) : relu_level(in[i]);
}

typedef struct {
  int top, tally;
} Clip;

static inline int clipped(int level, Clip clip, global uint* tallies) {
  const int kept = clip_level(level, clip.top);
  if (kept != level) atomic_inc(tallies + clip.tally);
  return kept;
}

kernel void to_levels(uint items, global const int* in, global int* out, global uint* tallies,
                      int is_real, float scale, Clip clip, int offset) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  int level = in[i];
  if (is_real) {
    if (is_nan(as_float(level))) atomic_inc(tallies + clip.tally + 1);
    level = level_of_real(as_float(level), scale);
  }
  out[i] = clipped(level, clip, tallies) + offset;
}
