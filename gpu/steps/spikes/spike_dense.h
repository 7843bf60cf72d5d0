#pragma once

#include "bitspike/gpu/parts/arguments.h"

BS_GPU_BEGIN

// The tiles that a work-group makes. The kernels' roles of work-items are written for these.
enum { dense_threads = 256, dense_tile_rows = 128, dense_tile_outputs = 128 };
enum { wgmma_threads = 256, wgmma_tile_rows = 256, wgmma_tile_outputs = 128 };
enum { wgmma_stage_inputs = 256 };

BS_GPU_END
