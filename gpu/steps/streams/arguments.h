// What the host hands the kernels of this folder.
#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

// Further kinds of `Sender`, for one rail and for two. They are scaled ones that saturate, whose
// levels are small and never a tie, and whose bias has the half that rounds them.
enum { sends_small = 3, sends_small_signed };

enum { from_philox, from_sequence, from_streams };

// `numbers` holds (blocks, bits) of the shared sequence's planes, or
// (blocks, levels) of ready streams.
typedef struct {
  u32 kind, length, bits, seed, site;
} Generator;

typedef struct {
  u32 first_sample, first_step, steps;
} Numbering;

// How signed levels lie in a run: (blocks, channels) of bits, then (terms, digits, channels) of
// bytes. See stochastic_conv.cpp for what they add up to.
typedef struct {
  u32 channels, bit_quads, byte_quads, digits, terms;
} SignedRun;

// Which filters of each group have their weights encoded.
typedef struct {
  u32 first, count, of;
} Part;

typedef struct {
  u32 period, line_words;
  u32 advance, first_start;  // how far a sample moves every start, and how far the first one has
} Cycle;

// `GeneratedWeights` of core/steps/streams.hpp, with its bank of generators.
typedef struct {
  u32 channels, taps, group_filters, own_rails, rails, complemented;
  u32 generators, first, stride, rotation;
} WeightBank;

typedef struct {
  u32 rails, bipolar;
  i32 weight;
} StreamOperand;

BS_GPU_END
