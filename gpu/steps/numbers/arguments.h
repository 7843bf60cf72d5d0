// What the host hands the kernels of this folder.
#pragma once

#include "bitspike/core/rules/levels.h"
#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  i32 relu;
  i32 input_zero, output_zero, shift;
  i32 accumulator_bits, wraps, tally;
} Numbers;

typedef struct {
  i32 is_real;
  float scale;
  i32 rounding, by_magnitude, offset;
  Clip clip;
} Quantising;

// A `Rescale`. Its clip is that of `quantising`.
typedef struct {
  Window window;
  i32 pools, wide, relu, activates, quantises;
  i32 activation;
  float first, second;
  Quantising quantising;
} Rescaling;

// Where one term of a sum lies, from the first tap's first channel.
typedef struct __attribute__((aligned(16))) {
  i32 dy, dx;
  u32 offset;
} Term;

typedef struct {
  u32 steps, channels, kept;
} History;

// Every axis but the batch's has at least two elements.
enum { max_strided_axes = 32 };

// The fastest axis comes first.
typedef struct {
  u32 count;
  struct {
    u32 extent, stride_a, stride_b;
  } axis[max_strided_axes];
} Axes;

typedef struct {
  u32 rows, steps, heads, keys, values;
  float scale;
} Delta;

BS_GPU_END
