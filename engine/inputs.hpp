#pragma once

#include <optional>

#include "bitspike/bitstream/streams.hpp"

namespace bitspike {

/// What a network is run on. Copies share the values.
class Inputs {
 public:
  /// (batch, ...the network's input shape), or (batch, steps, ...) if the network has state.
  Inputs(const Tensor<float>& values) : Inputs(DeviceArray(values)) {}
  /// The same, of float32. On the simulator's device, they do not travel.
  Inputs(const DeviceArray& values);
  /// Spike trains, (batch, ...the network's input shape), with a cycle for each step. For a network
  /// without state, the streams that its first layer multiplies.
  Inputs(const Streams& spikes) : values_(detail::packed(spikes)), length_(spikes.length()) {}

  /// As of reals: that of spike trains has the steps second.
  Shape shape() const;
  /// The reals, or the words of the spike trains.
  const DeviceArray& values() const { return values_; }
  bool are_spike_trains() const { return length_.has_value(); }

  Inputs to(const Device& device) const;
  /// `values()` in host memory.
  AnyTensor tensor() const;

 private:
  DeviceArray values_;
  std::optional<std::int64_t> length_;
};

}  // namespace bitspike
