// The ways to run a `StochasticConv`, of which `prepare` takes the fastest.
#pragma once

#include "bitspike/core/steps/ranks.hpp"
#include "bitspike/gpu/steps.hpp"

namespace bitspike::detail::gpu {

/// A way that a layer can have, before it is made. It refers to the target and the step.
struct Offer {
  double sample_seconds;
  /// Null if it turns out not to fit.
  std::function<std::unique_ptr<Kernel>()> make;
};

std::vector<Offer> table_offers(const Target& target, const StochasticConv& step);
std::optional<Offer> depthwise_offer(const Target& target, const StochasticConv& step);
std::optional<Offer> rank_product_offer(const Target& target, const StochasticConv& step);

/// Whether the tier has tensor cores, and rank_product.cl passes its self-test on them.
bool multiplies_ranks(const Target& target);
/// Needs that, and both generators shared.
std::unique_ptr<Kernel> prepare_rank_product(const Target& target, const StochasticConv& step);

/// By the product, for which each run encodes the weights again, about `part_bytes` at a time.
std::unique_ptr<Kernel> prepare_in_parts(const Target& target, const StochasticConv& step,
                                         i64 part_bytes);

/// What `make` gives, if the device has room to keep so many bytes of weights' streams; or null.
std::unique_ptr<Kernel> kept_whole(const Target& target, i64 bytes,
                                   const std::function<std::unique_ptr<Kernel>()>& make);

/// The weights' shared source, with its cycles in the order of the inputs' numbers.
Source weights_in_input_order(const StochasticConv& step);

/// `Ranks::with_sign` on a device.
class DeviceRanks {
 public:
  DeviceRanks(Context& context, const Ranks& ranks);

  bool is_identity() const { return !firsts_.handle; }
  Buffer of(DeviceQueue& queue, const Buffer& levels) const;

 private:
  const Function* function_;
  u32 shift_;
  Buffer numbers_, firsts_;
};

}  // namespace bitspike::detail::gpu
