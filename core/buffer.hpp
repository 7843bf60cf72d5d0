#pragma once

#include <memory>

#include "bitspike/core/rules/prelude.h"

namespace bitspike::detail {

/// Memory on a device. Only the back end that made it knows what `handle` points to; on the CPU
/// and under CUDA it points to the bytes. It may outlive its queue.
struct Buffer {
  std::shared_ptr<void> handle;
  i64 bytes = 0;
};

}  // namespace bitspike::detail
