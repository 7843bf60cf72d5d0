// Takes some rows of a block through all the tasks of a plan, on one queue.
#pragma once

#include "bitspike/engine/run/executor.hpp"

namespace bitspike::detail {

/// What the chunks of one block share.
struct ChunkJob {
  const Program& program;
  const Plan& plan;
  const Device& device;
  const Inputs& inputs;  ///< of the whole run: on the device, or else on the host
  Block& block;
  /// Steps at a time. Only chunks of one row have a span of fewer than all the block's steps.
  i64 span = 1;
  /// For a probe that the block has no value for. A block of one span leaves it to that to make.
  Buffer resident = {};
};

struct Chunk {
  i64 index, first, rows;  ///< within the block
};

/// Fills in its part of the block. `start` is that of the chunk's first row.
void run_chunk(ChunkJob& job, const Chunk& chunk, const Start& start);

}  // namespace bitspike::detail
