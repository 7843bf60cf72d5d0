#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  u32 steps, channels, kept;
} History;

BS_GPU_END
