// What all CPU back ends share: buffers in host memory, and how a batch is split among threads.
#pragma once

#include "bitspike/core/backend.hpp"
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

// A `GateConv` whose weights' streams are made from their levels, on any CPU back end.

/// Keeps the streams if the budget has room, and else makes them in parts.
std::unique_ptr<Kernel> prepare_generated(const Backend& backend, const GateConv& step);

/// Makes them again in each run, about `part_bytes` at a time on each thread.
std::unique_ptr<Kernel> prepare_in_parts(const Backend& backend, const GateConv& step,
                                         i64 part_bytes);

}  // namespace bitspike::detail::cpu
