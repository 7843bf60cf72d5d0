#pragma once

#include <functional>

#include "bitspike/engine/network/network.hpp"
#include "bitspike/engine/run/inputs.hpp"

namespace bitspike {

/// Spike-timing-dependent plasticity over all pairs. An input spike t steps before the neuron's, or
/// with it, adds potentiation exp(-t / tau_pre) to the weight. One t steps after it takes away
/// depression exp(-t / tau_post).
struct Stdp {
  double potentiation = 0.01, depression = 0.01;
  double tau_pre = 20, tau_post = 20;  ///< in steps
  double low = 0, high = 1;            ///< the bounds of the weights, within which they must start
};

struct LearnOptions {
  /// Dense layers that only a layer of firing neurons reads. By default, all of them.
  std::optional<std::vector<std::string>> layers = {};
  std::string device = "auto";
  /// Told, on the calling thread, how many samples are done. It may throw to stop.
  std::function<void(std::int64_t)> progress = {};
};

/// The network after it has run, in float32, on each sample in turn. Neurons and traces start each
/// one from rest, and the weights change in every step.
Network learn(const Network& network, const Inputs& inputs, const Stdp& rule = {},
              const LearnOptions& options = {});

}  // namespace bitspike
