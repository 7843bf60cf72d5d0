// Weights, (filters, channels, taps), in the order in which a convolution's kernel reads them.

// -> (taps, channels, `width` filters), of any 32-bit numbers.
kernel void weight_matrix(uint items, global const uint* weights, global uint* out, uint filters,
                          uint channels, uint taps, uint width) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint filter = i % width, term = i / width;
  const uint at = (filter * channels + term % channels) * taps + term / channels;
  out[i] = filter < filters ? weights[at] : 0;
}

// -> (groups, tiles, steps, `tile_filters` lines, 64 terms) of bytes, of which a work-item makes
// four. A tap has `run` terms. The lines are in the order of `fragment_line`.
kernel void byte_fragments(uint items, global const int* weights, global uint* out,
                           uint group_filters, uint channels, uint taps, uint run, uint tiles,
                           uint steps, uint tile_filters, int zero) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint line = i / 16 % tile_filters, step = i / 16 / tile_filters, tile = step / steps;
  const uint own = tile % tiles * tile_filters + line / 16 * 16 + line % 8 / 2 * 4 +
                   line % 16 / 8 * 2 + line % 2;
  const uint term = step % steps * 64 + i % 16 * 4, tap = term / run;
  const uint filter = tile / tiles * group_filters + own;
  uint four = 0;
  for (uint k = 0; k < 4; ++k) {
    const uint channel = term % run + k;
    if (own >= group_filters || tap >= taps || channel >= channels) continue;
    four |= (uint)((weights[(filter * channels + channel) * taps + tap] + zero) & 255) << 8 * k;
  }
  out[i] = four;
}
