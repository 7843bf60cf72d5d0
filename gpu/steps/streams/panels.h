#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

// Each of the `across` tiles of filters has `panels`, of which a slice takes `slice_panels`.
typedef struct {
  u32 rows, filters, group_filters;
  u32 across, down, jobs;
  u32 panels, slice_panels;
} PanelJobs;

// 64 channels and rails of one tap, which lie `offset` pieces after a row's first. The adder's
// group has those from `first` to `end`.
typedef struct {
  u32 offset, tap, plane, first, end;
} CyclePiece;

// An offset for the bias, whose input is all ones.
#define BIAS_PIECE 0xFFFFFFFFU

typedef struct {
  Convolution shape;
  Axis rows, columns;  // of the staged image, which holds its padding
  u32 length, rails, complemented;
  u32 planes;  // of a group
  u32 cycle_panels, group_panels, limit;
} CycleLayout;

BS_GPU_END
