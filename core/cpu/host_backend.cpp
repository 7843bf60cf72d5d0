#include "bitspike/core/cpu/host_backend.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "bitspike/core/threads.hpp"

namespace bitspike::detail::cpu {
namespace {

class HostQueue final : public Queue {
 public:
  Buffer zeros(i64 bytes) override {
    Buffer buffer = allocate(bytes);
    std::memset(buffer.handle.get(), 0, bytes);
    return buffer;
  }
  Buffer upload(HostBytes data, i64 bytes) override {
    return {std::const_pointer_cast<void>(data), bytes};
  }
  HostBytes download(const Buffer& buffer) override { return buffer.handle; }
  void finish() override {}
};

}  // namespace

Buffer allocate(i64 bytes) {
  static constexpr std::align_val_t cache_line{64};
  return {{::operator new(bytes, cache_line), [](void* at) { ::operator delete(at, cache_line); }},
          bytes};
}

void add_to_tally(const Batch& batch, int tally, i64 count) {
  if (count > 0) std::atomic_ref(elements<u32>(batch.tallies)[tally]) += static_cast<u32>(count);
}

std::unique_ptr<Queue> HostBackend::queue() const { return std::make_unique<HostQueue>(); }

Chunking HostBackend::chunking(i64 samples, const Cost& cost) const {
  constexpr i64 cache_bytes = 512 << 10;
  const int lanes = available_threads();
  const i64 fitting = cache_bytes / std::max<i64>(cost.sample_bytes, 1);
  // With fewer samples than threads, the kernels divide the work instead.
  return {std::clamp<i64>(fitting, 1, ceil_div(samples, lanes)), samples < lanes ? 1 : lanes};
}

}  // namespace bitspike::detail::cpu
