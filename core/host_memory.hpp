#pragma once

#include "bitspike/core/backend.hpp"

namespace bitspike::detail {

/// Uninitialised, and aligned to a cache line.
Buffer allocate_host(i64 bytes);

template <class T>
T* elements(const Buffer& buffer) {
  return static_cast<T*>(buffer.handle.get());
}

}  // namespace bitspike::detail
