#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  u32 rows, steps, heads, keys, values;
  float scale;
} Delta;

BS_GPU_END
