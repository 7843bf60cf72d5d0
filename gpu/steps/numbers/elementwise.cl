// One operation on each pair of two broadcast operands. A work-item makes four results.

#include "bitspike/core/rules/operators.h"
#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/steps/numbers/arguments.h"

typedef struct {
  uint a, b, column;
} Place;

static inline __attribute__((always_inline)) Place place_of(const Axes* axes, uint index) {
  Place place = {0, 0, 0};
  // Constant indices keep the argument out of private memory.
#pragma unroll
  for (uint i = 0; i < max_strided_axes; ++i) {
    const bool last = i + 1 == axes->count;
    const uint position = last ? index : index % axes->axis[i].extent;
    place.a += position * axes->axis[i].stride_a;
    place.b += position * axes->axis[i].stride_b;
    if (i == 0) place.column = position;
    if (last) break;
    index /= axes->axis[i].extent;
  }
  return place;
}

kernel void broadcast(uint items, global const float* a, global const float* b, global float* out,
                      uint count, int op, Axes axes) {
  if (get_global_id(0) >= items) return;
  const uint first = 4 * get_global_id(0);
  Place place = place_of(&axes, first);
  float4 x = 0, y = 0;
  if (place.column + 4 <= axes.axis[0].extent) {
    x = axes.axis[0].stride_a == 0 ? (float4)a[place.a] : load_four(a, place.a, 4);
    y = axes.axis[0].stride_b == 0 ? (float4)b[place.b] : load_four(b, place.b, 4);
  } else {
#pragma unroll 1
    for (uint i = 0; i < 4; ++i) {
      place = place_of(&axes, min(first + i, count - 1));
      x = VECTOR(float4)(x.y, x.z, x.w, a[place.a]);
      y = VECTOR(float4)(y.y, y.z, y.w, b[place.b]);
    }
  }
  store_four(out, first, count - first,
             VECTOR(float4)(operate(op, x.x, y.x), operate(op, x.y, y.y), operate(op, x.z, y.z),
                            operate(op, x.w, y.w)));
}
