#pragma once

#include <optional>

#include "bitspike/bitstream/streams.hpp"

namespace bitspike {

namespace detail {

/// What the engine reads of `Inputs`.
class InputValues {
 public:
  /// As of reals: that of spike trains has the steps second.
  Shape shape() const;
  /// The reals, or the words of the spike trains.
  const DeviceArray& values() const { return values_; }
  bool are_spike_trains() const { return length_.has_value(); }

  void move_to(const Device& device) { values_ = values_.to(device); }
  /// In host memory.
  AnyTensor tensor() const;

 protected:
  InputValues(DeviceArray values, std::optional<std::int64_t> length)
      : values_(std::move(values)), length_(length) {}

 private:
  DeviceArray values_;
  std::optional<std::int64_t> length_;
};

}  // namespace detail

/// What a network is run on. Copies share the values.
class Inputs : public detail::InputValues {
 public:
  /// (batch, ...the network's input shape), or (batch, steps, ...) if the network has state.
  Inputs(const Tensor<float>& values) : InputValues(values, {}) {}
  /// The same, of float32. On the simulator's device, they do not travel.
  Inputs(const DeviceArray& values);
  /// Spike trains, (batch, ...the network's input shape), with a cycle for each step. For a network
  /// without state, the streams that its first layer multiplies.
  Inputs(const Streams& spikes);
};

}  // namespace bitspike
