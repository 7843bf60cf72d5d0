#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

// Each element of each sequence has `blocks` words of 32 cycles, which lie `block_stride` apart.
// The rows to make are `steps` cycles from `first`, and touch `used_blocks`.
typedef struct {
  u32 elements, blocks, element_stride, block_stride;
  u32 first, steps, used_blocks;
} Trains;

// The first step is `first_cycle` of the period `first_period`. The steps touch `used_blocks` of
// 32 cycles, where each period starts a new one.
typedef struct {
  u32 pixels, channels, is_constant;
  u32 first_sample, first_period, first_cycle, steps, used_blocks;
} Streaming;

BS_GPU_END
