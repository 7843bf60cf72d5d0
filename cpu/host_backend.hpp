// What all CPU back ends share: buffers in host memory, and how a batch is split among threads.
#pragma once

#include "bitspike/core/host_memory.hpp"

namespace bitspike::detail::cpu {

/// Adds to one of the batch's tallies, from any thread.
void add_to_tally(const Batch& batch, int tally, i64 count);

class HostBackend : public Backend {
 public:
  std::unique_ptr<Queue> queue() const override;
  std::unique_ptr<Kernel> prepare(const Step& step) const final;
  Chunking chunking(i64 samples, const Cost& cost) const override;
  const void* memory_space() const override { return nullptr; }

 private:
  /// Of any step but one with generated weights.
  virtual std::unique_ptr<Kernel> kernel_for(const Step& step) const = 0;
};

}  // namespace bitspike::detail::cpu
