// Host buffers. The system allocator returns blocks of a chunk's size to the kernel, and each
// chunk would fault them in anew, so every thread keeps a few that it has freed.

#include "bitspike/core/host_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

namespace bitspike::detail {
namespace {

constexpr i64 cache_line = 64;
constexpr i64 huge_page = 2 << 20;
constexpr i64 largest_kept = 4 << 20;

void* obtain(i64 bytes) {
  const i64 alignment = bytes < huge_page ? cache_line : huge_page;
  void* block = std::aligned_alloc(alignment, round_up(bytes, alignment));
  if (block == nullptr) throw std::bad_alloc();
  if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

/// Blocks by the power of two that is their size. It has no destructor, as
/// buffers may be freed while their thread ends.
struct Spares {
  static constexpr int each = 3;
  void* blocks[std::bit_width(u64{largest_kept})][each];
  bool closed;
};
thread_local Spares spares;

struct Closer {
  ~Closer() {
    for (auto& size : spares.blocks) {
      for (void*& block : size) std::free(std::exchange(block, nullptr));
    }
    spares.closed = true;
  }
};

void* take(int power) {
  for (void*& block : spares.blocks[power]) {
    if (block != nullptr) return std::exchange(block, nullptr);
  }
  return obtain(i64{1} << power);
}

void keep(void* block, int power) {
  if (!spares.closed) {
    thread_local const Closer closer;
    // The newest comes first, since it is still in the cache.
    for (void*& slot : spares.blocks[power]) {
      if (block != nullptr) std::swap(slot, block);
    }
  }
  std::free(block);
}

}  // namespace

Buffer allocate_host(i64 bytes) {
  if (bytes > largest_kept) return {{obtain(bytes), [](void* block) { std::free(block); }}, bytes};
  const auto power = static_cast<int>(std::bit_width<u64>(std::max(bytes, cache_line) - 1));
  return {{take(power), [power](void* block) { keep(block, power); }}, bytes};
}

}  // namespace bitspike::detail
