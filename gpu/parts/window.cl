// Where the taps of a window lie.

#include "bitspike/gpu/parts/arguments.h"

// Where the first tap of an output lies. `pixel` counts input pixels through the whole batch, and
// wraps if the tap is in the padding.
typedef struct {
  int y, x;
  uint pixel;
} Corner;

// `row` counts output pixels through the whole batch.
static inline Corner corner_of(Axis rows, Axis columns, uint row) {
  const uint line = row / columns.outputs;
  const uint sample = line / rows.outputs;
  Corner corner;
  corner.y = (int)(line - sample * rows.outputs) * rows.stride - rows.pad_before;
  corner.x = (int)(row - line * columns.outputs) * columns.stride - columns.pad_before;
  corner.pixel = (sample * rows.size + corner.y) * columns.size + corner.x;
  return corner;
}

static inline bool contains(Axis axis, int position) { return (uint)position < (uint)axis.size; }

// Runs the next statement for each `tap` that is inside the image, with the `pixel` under it.
#define FOR_EACH_TAP(window, corner)                                                     \
  for (uint ky = 0, dy = 0; ky < window.rows.taps; ++ky, dy += window.rows.dilation)     \
    if (contains(window.rows, corner.y + dy))                                            \
      for (uint kx = 0, dx = 0, tap = ky * window.columns.taps,                          \
                pixel = corner.pixel + dy * window.columns.size;                         \
           kx < window.columns.taps;                                                     \
           ++kx, ++tap, dx += window.columns.dilation, pixel += window.columns.dilation) \
        if (contains(window.columns, corner.x + dx))
