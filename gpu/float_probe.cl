#include "bitspike/core/rules/prelude.h"

// The float operations that the steps rely on, for the self-test. Each item has three operands.
kernel void float_probe(uint items, global const float* operands, global float4* out) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const float4 v = VECTOR(float4)(operands[3 * i], operands[3 * i + 1], operands[3 * i + 2], 0);
  out[i] = VECTOR(float4)(v.x + v.y, v.x * v.y + v.z, BS_FMA(v.x, v.y, v.z), v.x / v.y);
}
