#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  Convolution shape;
  u32 rows, bit_quads, byte_quads, bit_stages, stages, slice_stages;
  i32 factor;
} ProductJob;

BS_GPU_END
