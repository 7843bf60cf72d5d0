#include "bitspike/core/rules/activations.h"

kernel void activation(uint items, global const float* in, global float* out, int kind, float first,
                       float second) {
  const uint i = get_global_id(0);
  if (i < items) out[i] = activate(kind, in[i], first, second);
}

// A work-item has a whole row, because the order of its sum is fixed.
kernel void softmax(uint rows, global const float* in, global float* out, uint length, uint inner,
                    int logarithm) {
  const uint row = get_global_id(0);
  if (row >= rows) return;
  const uint first = row / inner * length * inner + row % inner;
  const uint end = first + length * inner;
  float largest = -INFINITY;
  for (uint i = first; i < end; i += inner) largest = max_real(largest, in[i]);
  float total = 0.0F;
  for (uint i = first; i < end; i += inner) total += exp_real(in[i] - largest);
  for (uint i = first; i < end; i += inner)
    out[i] = softmax_real(in[i] - largest, total, logarithm);
}
