#pragma once

#include <algorithm>
#include <bit>
#include <list>
#include <memory>
#include <mutex>

#include "bitspike/core/shape.hpp"
#include "bitspike/gpu/driver/driver.hpp"
#include "bitspike/gpu/driver/loading.hpp"

namespace bitspike::detail::gpu {

/// Keeps blocks of memory that were dropped, since a driver takes far longer to allocate one than
/// most kernels run. Past its cap it frees those that have waited longest.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  explicit BlockPool(std::int64_t cap_bytes) : cap_bytes_(cap_bytes) {}

  /// A kept block of at least `bytes`, or else `make(size)`. It may outlive the pool.
  template <class Make>
  Memory take(std::int64_t bytes, const Make& make) {
    const std::int64_t size = size_class(bytes);
    Memory block = take_kept(size);
    if (!block) block = make(size);
    return {block.get(), [pool = weak_from_this(), block, size](void* /*handle*/) mutable {
              if (const auto alive = forked() ? nullptr : pool.lock())
                alive->keep(std::move(block), size);
              block.reset();
            }};
  }

 private:
  struct Kept {
    Memory block;
    std::int64_t size;
  };

  /// Four sizes to each doubling.
  static std::int64_t size_class(std::int64_t bytes) {
    const auto wanted = std::max<std::int64_t>(bytes, 4096);
    return round_up(wanted, static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(wanted) / 4));
  }

  Memory take_kept(std::int64_t size) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(kept_.begin(), kept_.end(),
                                    [&](const Kept& kept) { return kept.size == size; });
    if (found == kept_.end()) return {};
    Memory block = std::move(found->block);
    kept_.erase(found);
    kept_bytes_ -= size;
    return block;
  }

  void keep(Memory block, std::int64_t size) {
    if (size > cap_bytes_) return;
    const std::lock_guard lock(mutex_);
    kept_.push_front({std::move(block), size});
    kept_bytes_ += size;
    while (kept_bytes_ > cap_bytes_ || kept_.size() > max_blocks) {
      kept_bytes_ -= kept_.back().size;
      kept_.pop_back();
    }
  }

  static constexpr std::size_t max_blocks = 256;
  const std::int64_t cap_bytes_;
  std::mutex mutex_;
  std::list<Kept> kept_;
  std::int64_t kept_bytes_ = 0;
};

}  // namespace bitspike::detail::gpu
