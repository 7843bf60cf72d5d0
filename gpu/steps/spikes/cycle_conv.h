#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

enum { gathered_words = 8 };

typedef struct {
  Convolution shape;
  u32 words;  // of a window
  u32 width;  // a group's filters, rounded up to fours
  u32 planes, is_signed;
  u32 row_words;  // of one plane of a row
} CycleLayer;

// The steps from `first_step` of each sequence. The first has the line `phase` of a table of
// `cycles`, in which later ones wrap around.
typedef struct {
  u32 steps, first_step, phase, cycles;
  u32 places, padded_places;
} Span;

// Neighbouring terms that are neighbours in a line of the image too.
typedef struct __attribute__((aligned(16))) {
  i32 dy, offset, shift, count;
} Piece;

BS_GPU_END
