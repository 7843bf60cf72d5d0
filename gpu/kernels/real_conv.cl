// A work-item keeps 4 output pixels of 4 filters in registers. `weights` is (groups, 1 + fan-in,
// group filters in fours), and starts each group with its bias.
kernel void real_conv(uint items, global const float* in, global const float4* weights,
                      global float* out, Convolution shape, uint rows, int rectify) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint channels = shape.channels / shape.groups;
  const uint filters = shape.filters / shape.groups;
  const uint fours = (filters + 3) / 4;
  const uint four = i % fours;
  const uint group = i / fours % shape.groups;
  const uint first_row = i / fours / shape.groups * 4;
  weights += group * (1 + shape.rows.taps * shape.columns.taps * channels) * fours + four;

  Corner corners[4];
  float4 sums[4];
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    corners[r] = corner_of(shape.rows, shape.columns, min(first_row + r, rows - 1));
    sums[r] = *weights;
  }
  for (int ky = 0; ky < shape.rows.taps; ++ky) {
    for (int kx = 0; kx < shape.columns.taps; ++kx) {
      const int dy = ky * shape.rows.dilation, dx = kx * shape.columns.dilation;
      bool inside[4];
      uint first[4];
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        inside[r] =
            contains(shape.rows, corners[r].y + dy) && contains(shape.columns, corners[r].x + dx);
        first[r] = (corners[r].pixel + (uint)dy * shape.columns.size + dx) * shape.channels +
                   group * channels;
      }
      for (uint c = 0; c < channels; ++c) {
        weights += fours;
        const float4 w = *weights;
#pragma unroll
        for (int r = 0; r < 4; ++r) {
          sums[r] = BS_FMA((float4)(inside[r] ? in[first[r] + c] : 0.0F), w, sums[r]);
        }
      }
    }
  }
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const float values[4] = {sums[r].x, sums[r].y, sums[r].z, sums[r].w};
#pragma unroll
    for (int f = 0; f < 4; ++f) {
      if (first_row + r >= rows || 4 * four + f >= filters) continue;
      const float value = finish_sum(values[f]);
      out[(first_row + r) * shape.filters + group * filters + 4 * four + f] =
          rectify ? relu_real(value) : value;
    }
  }
}
