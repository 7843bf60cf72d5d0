#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

// Every axis but the batch's has at least two elements.
enum { max_strided_axes = 32 };

// The fastest axis comes first.
typedef struct {
  u32 count;
  struct {
    u32 extent, stride_a, stride_b;
  } axis[max_strided_axes];
} Axes;

BS_GPU_END
