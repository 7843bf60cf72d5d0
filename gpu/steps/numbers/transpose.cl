// (samples, rows, columns) -> (samples, columns, rows).

#include "bitspike/gpu/parts/fours.cl"

// A work-item moves one unit of an element.
kernel void transpose_units(uint items, global const Unit* in, global Unit* out, uint rows,
                            uint columns, uint element_units) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint element = i / element_units;
  const uint row = element % rows;
  const uint column = element / rows % columns;
  const uint sample = element / rows / columns;
  out[i] = in[((sample * rows + row) * columns + column) * element_units + i % element_units];
}

#define PASSES (TILE / 4 / THREADS)

// A work-group turns a tile of single units in local memory, so that it reads and writes whole
// lines. The tile's sides are powers of two, at least 4, and hold at most TILE units.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void transpose_tiles(
    global const Unit* in, global Unit* out, uint rows, uint columns, uint height_shift,
    uint width_shift) {
  SHARED Unit tile[TILE + TILE / 4];
  const uint height = 1U << height_shift, width = 1U << width_shift;
  const uint pitch = width + 1;
  const uint down = (rows + height - 1) >> height_shift;
  const uint across = (columns + width - 1) >> width_shift;
  const uint group = get_group_id(0);
  const uint left = group % across * width;
  const uint top = group / across % down * height;
  const uint sample = group / across / down * rows * columns;
  const uint used_rows = min(height, rows - top), used_columns = min(width, columns - left);

  Four fours[PASSES];
#pragma unroll
  for (uint pass = 0; pass < PASSES; ++pass) {
    const uint at = 4 * (pass * THREADS + get_local_id(0));
    const uint row = at >> width_shift, column = at & (width - 1);
    fours[pass] = load_four(in, sample + (top + row) * columns + left + column,
                            row < used_rows ? used_columns - column : 0);
  }
#pragma unroll
  for (uint pass = 0; pass < PASSES; ++pass) {
    const uint at = 4 * (pass * THREADS + get_local_id(0));
    vstore4(fours[pass], 0, tile + at + (at >> width_shift));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (uint pass = 0; pass < PASSES; ++pass) {
    const uint at = 4 * (pass * THREADS + get_local_id(0));
    const uint column = at >> height_shift, row = at & (height - 1);
    if (column >= used_columns) continue;
    local const Unit* from = tile + row * pitch + column;
    store_four(out, sample + (left + column) * rows + top + row, used_rows - row,
               VECTOR(Four)(from[0], from[pitch], from[2 * pitch], from[3 * pitch]));
  }
}
