// The headers beside the kernels say what the host hands them, in C that compiles on both sides.
// Members have fixed sizes, so both lay them out alike. This one has what all of them share.
#pragma once

#include "bitspike/core/rules/prelude.h"

#ifdef __OPENCL_VERSION__

#define BS_GPU_BEGIN
#define BS_GPU_END

// The host has these as the classes of core/window.hpp, and checks their layout below.
typedef struct {
  int size, taps, stride, dilation, pad_before, pad_after, outputs;
} Axis;

typedef struct {
  Axis rows, columns;
  int channels;
} Window;

typedef struct {
  Axis rows, columns;
  int channels, filters, groups;
} Convolution;

#else

#include <array>
#include <bit>

#include "bitspike/core/window.hpp"

#define BS_GPU_BEGIN namespace bitspike::detail::gpu {
#define BS_GPU_END }

static_assert([] {
  bitspike::detail::Convolution shape;
  shape.columns = {.size = 2,
                   .kernel = 3,
                   .stride = 4,
                   .dilation = 5,
                   .pad_before = 6,
                   .pad_after = 7,
                   .outputs = 8};
  shape.channels = 9;
  shape.filters = 10;
  return std::bit_cast<std::array<int, 17> >(shape);
}() == std::array{1, 1, 1, 1, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1});

#endif

BS_GPU_BEGIN

enum {
  default_group_size = 128,  // of `DeviceQueue::launch`
  map_quads = 8              // see tensor_map.cl
};

BS_GPU_END
