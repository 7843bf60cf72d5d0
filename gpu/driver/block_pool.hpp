#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "bitspike/gpu/driver/driver.hpp"

namespace bitspike::detail::gpu {

/// Keeps blocks of memory that were dropped, since a driver takes far longer to allocate one than
/// most kernels run, and waits for the device to free one. Past its cap it frees the oldest.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  /// With `grows`, the cap rises by the most that has been out at once, which is what a training
  /// step gives back at its end and takes again in the next.
  explicit BlockPool(i64 cap_bytes, bool grows = false) : cap_bytes_(cap_bytes), grows_(grows) {}

  /// A kept block of at least `bytes`, or else `make(size)`. It may outlive the pool.
  Memory take(i64 bytes, const std::function<Memory(i64)>& make);
  void clear();

 private:
  using Kept = std::list<std::pair<i64, Memory>>;

  void keep(Memory block, i64 size);
  Memory remove(std::multimap<i64, Kept::iterator>::iterator entry);

  const i64 cap_bytes_;
  const bool grows_;
  std::mutex mutex_;
  Kept kept_;                                   ///< the oldest first
  std::multimap<i64, Kept::iterator> by_size_;  ///< likewise within a size
  i64 kept_bytes_ = 0, out_bytes_ = 0, most_out_bytes_ = 0;
};

}  // namespace bitspike::detail::gpu
