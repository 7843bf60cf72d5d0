#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

typedef struct {
  u32 period, line_words;
  u32 advance, first_start;  // how far a sample moves every start, and how far the first one has
} Cycle;

// `GeneratedWeights` of core/steps/streams.hpp, with its bank of generators.
typedef struct {
  u32 channels, taps, group_filters, own_rails, rails, complemented;
  u32 generators, first, stride, rotation;
} WeightBank;

BS_GPU_END
