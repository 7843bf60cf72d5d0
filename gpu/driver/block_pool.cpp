#include "bitspike/gpu/driver/block_pool.hpp"

#include <algorithm>
#include <bit>

#include "bitspike/gpu/driver/loading.hpp"

namespace bitspike::detail::gpu {
namespace {

/// Four sizes to each doubling.
i64 size_class(i64 bytes) {
  const auto wanted = std::max<i64>(bytes, 4096);
  return round_up(wanted, static_cast<i64>(std::bit_floor<u64>(wanted) / 4));
}

}  // namespace

Memory BlockPool::take(i64 bytes, const std::function<Memory(i64)>& make) {
  const i64 size = size_class(bytes);
  std::unique_lock lock(mutex_);
  Memory block;
  if (const auto [first, end] = by_size_.equal_range(size); first != end) {
    block = remove(std::prev(end));
  } else {
    lock.unlock();
    block = make(size);
    lock.lock();
  }
  most_out_bytes_ = std::max(most_out_bytes_, out_bytes_ += size);
  lock.unlock();
  return {block.get(), [pool = weak_from_this(), block, size](void* /*handle*/) mutable {
            if (const auto alive = forked() ? nullptr : pool.lock())
              alive->keep(std::move(block), size);
            block.reset();
          }};
}

void BlockPool::clear() {
  const std::lock_guard lock(mutex_);
  while (!by_size_.empty()) remove(by_size_.begin());
}

void BlockPool::keep(Memory block, i64 size) {
  const std::lock_guard lock(mutex_);
  out_bytes_ -= size;
  const i64 cap = cap_bytes_ + (grows_ ? most_out_bytes_ : 0);
  if (size > cap) return;
  by_size_.emplace(size, kept_.emplace(kept_.end(), size, std::move(block)));
  kept_bytes_ += size;
  while (kept_bytes_ > cap) remove(by_size_.lower_bound(kept_.front().first));
}

Memory BlockPool::remove(std::multimap<i64, Kept::iterator>::iterator entry) {
  Memory block = std::move(entry->second->second);
  kept_bytes_ -= entry->first;
  kept_.erase(entry->second);
  by_size_.erase(entry);
  return block;
}

}  // namespace bitspike::detail::gpu
