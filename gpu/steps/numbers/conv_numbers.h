#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  i32 relu;
  i32 input_zero, output_zero, shift;
  i32 accumulator_bits, wraps, tally;
} Numbers;

// Where one term of a sum lies, from the first tap's first channel.
typedef struct __attribute__((aligned(16))) {
  i32 dy, dx;
  u32 offset;
} Term;

BS_GPU_END
