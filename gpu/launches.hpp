// What the steps that are a few launches share.
#pragma once

#include "bitspike/gpu/steps.hpp"

namespace bitspike::detail::gpu {

/// A kernel whose work is `launches(queue, batch)`.
template <class Launches>
std::unique_ptr<Kernel> kernel_of(const Cost& cost, Launches launches) {
  struct Made final : DeviceKernel {
    Made(const Cost& of, Launches work) : cost_(of), launches_(std::move(work)) {}
    Cost cost() const override { return cost_; }

   private:
    Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
      return launches_(queue, batch);
    }

    Cost cost_;
    Launches launches_;
  };
  return std::make_unique<Made>(cost, std::move(launches));
}

/// Of a step that only reads and writes so many bytes for each sample.
inline Cost streaming_cost(const Target& target, i64 bytes) {
  return {.sample_seconds = target.memory_seconds(static_cast<double>(bytes))};
}

/// A count or an index as a kernel's argument. No buffer has 2^31 elements.
inline u32 as_uint(i64 value) { return static_cast<u32>(value); }

}  // namespace bitspike::detail::gpu
