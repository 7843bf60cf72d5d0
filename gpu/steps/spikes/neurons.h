#pragma once

#include "bitspike/core/rules/neurons.h"
#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  NeuronKind kind;
  i32 keeps_output, has_wait, is_scaled, is_plain;
  i32 gives_voltage, gives_current;  // or else its output
  i32 as_levels, packs;              // or else as reals
} Traits;

typedef struct {
  Traits traits;
  u32 size, steps;
  float unit;
  i32 tally;  // negative for none
} Layer;

typedef struct {
  i64 bias;
  i32 multiplier, shift;
} Scale;

BS_GPU_END
