#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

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

BS_GPU_END
