#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

// What is kept of a block of an input for the conditional multiplier: its bits, the ones before
// it, and the moves of a deposit.
enum { field_bits, field_ones_before, field_moves, deposit_fields = field_moves + 5 };

typedef struct {
  Convolution shape;
  Axis rows, columns;  // of the staged image, which holds its padding
  u32 length, rails, complemented, conditional;
} GateLayout;

enum { gives_totals, gives_cycles, gives_streams };

typedef struct {
  GateLayout layout;
  u32 group, group_limit, pairs, output;
  u32 places, rows, pixels, lanes;
} Gates;

typedef struct {
  i32 scale, bound, bipolar, tally;  // a scale of 0 is no adder, and a negative tally none
} CounterAdder;

BS_GPU_END
