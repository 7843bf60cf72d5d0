// Host buffers. The system allocator returns blocks of a chunk's size to the kernel, and each
// chunk would fault them in anew, so every thread keeps a few that it has freed.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "bitspike/core/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr i64 cache_line = 64;
constexpr i64 huge_page = 2 << 20;
constexpr std::align_val_t line_aligned{cache_line}, page_aligned{huge_page};

/// Blocks of up to a huge page, by the power of two that is their size. It has no destructor, as
/// buffers may be freed while their thread ends.
struct Spares {
  static constexpr int each = 3;
  void* blocks[std::bit_width(u64{huge_page})][each];
  bool closed;
};
thread_local Spares spares;

struct Closer {
  ~Closer() {
    for (auto& size : spares.blocks) {
      for (void*& block : size) ::operator delete(std::exchange(block, nullptr), line_aligned);
    }
    spares.closed = true;
  }
};

void* take(int power) {
  for (void*& block : spares.blocks[power]) {
    if (block != nullptr) return std::exchange(block, nullptr);
  }
  return ::operator new (std::size_t{1} << power, line_aligned);
}

void keep(void* block, int power) {
  if (!spares.closed) {
    thread_local const Closer closer;
    // The newest comes first, since it is still in the cache.
    for (void*& slot : spares.blocks[power]) {
      if (block != nullptr) std::swap(slot, block);
    }
  }
  ::operator delete(block, line_aligned);
}

}  // namespace

Buffer allocate(i64 bytes) {
  if (bytes <= huge_page) {
    const auto power = static_cast<int>(std::bit_width<u64>(std::max(bytes, cache_line) - 1));
    return {{take(power), [power](void* block) { keep(block, power); }}, bytes};
  }
  void* block = ::operator new(bytes, page_aligned);
  madvise(block, bytes, MADV_HUGEPAGE);
  return {{block, [](void* at) { ::operator delete(at, page_aligned); }}, bytes};
}

}  // namespace bitspike::detail::cpu
