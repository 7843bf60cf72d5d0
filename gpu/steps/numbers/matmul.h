// What the host hands matmul.cl.
#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

enum { matmul_tile = 4 };

typedef struct {
  u32 rows, depth, columns;
  u32 stride;  // the entries in a row of the table, or the words of a stream
  i32 accumulator_bits, wraps, tally;
} Matrices;

BS_GPU_END
