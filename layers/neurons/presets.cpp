// How the neurons of other tools start and fire, by their defaults.

#include "bitspike/layers/neurons/model.hpp"

namespace bitspike {

using namespace detail;

Firing Firing::preset(const std::string& tool, const PerNeuron& threshold) {
  const Firing rockpool{.threshold = threshold,
                        .reset = Reset::Subtract,
                        .at_threshold = true,
                        .max_spikes = most_spikes,
                        .start = StartingVoltage::Zero};
  Firing sinabs = rockpool;
  sinabs.v_floor = mapped(threshold, std::negate());
  return choose<Firing>(
      "preset", tool,
      {{"norse", {.threshold = threshold, .start = StartingVoltage::Leak}},
       {"snntorch",
        {.threshold = threshold, .reset = Reset::SubtractNextStep, .start = StartingVoltage::Zero}},
       {"spikingjelly",
        {.threshold = threshold, .at_threshold = true, .start = StartingVoltage::Reset}},
       {"rockpool", rockpool},
       {"sinabs", sinabs}});
}

}  // namespace bitspike
