#include "bitspike/core/budget.hpp"

namespace bitspike::detail {
namespace {

/// A small layer does not pay for the large ones before it.
constexpr i64 always_kept_bytes = 1 << 20;

struct CountedKernel final : Kernel {
  CountedKernel(std::atomic<i64>& of_all, i64 own) : held(of_all), bytes(own), total(held += own) {}
  ~CountedKernel() override { held -= bytes; }
  Buffer run(Queue& queue, const Batch& batch) const override { return kernel->run(queue, batch); }
  Cost cost() const override { return kernel->cost(); }

  std::atomic<i64>& held;
  i64 bytes, total;
  std::unique_ptr<Kernel> kernel;
};

}  // namespace

std::unique_ptr<Kernel> Budget::keep(i64 bytes, i64 ceiling,
                                     const std::function<std::unique_ptr<Kernel>()>& make) {
  if (bytes <= always_kept_bytes) return make();
  auto counted = std::make_unique<CountedKernel>(held_, bytes);
  if (counted->total > ceiling) return nullptr;
  counted->kernel = make();
  return counted;
}

}  // namespace bitspike::detail
