#pragma once

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

/// The weights of a `SpikeDense`, as synapses.cl takes them.
struct Synapses {
  /// Usable on other queues once this one has finished.
  Synapses(DeviceQueue& queue, const SpikeDense& step);

  /// (inputs, outputs in fours), and then a row of zeros.
  Buffer weights;
  Buffer bias;
  std::string defines;
};

bool fits_bytes(const SpikeDense& step);

/// The defines that say whether a program's numbers are reals or levels.
std::string number_defines(bool real);

}  // namespace bitspike::detail::gpu
