#pragma once

#include <optional>

#include "bitspike/bitstream/streams.hpp"

namespace bitspike {

class Inputs;
namespace detail {
/// How many times each row of `values()` stands in a row of `tensor()`.
i64 repeats_of(const Inputs& inputs);
/// Some steps of the reals that are repeated, counted through all samples, as (count, ...).
Tensor<float> repeated_steps(const Inputs& inputs, i64 first, i64 count);
}  // namespace detail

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

  /// Sequences in which one step, (batch, 1, ...), lasts for `steps`. It is held only once.
  static Inputs repeated(const Tensor<float>& step, std::int64_t steps);

  /// As of reals: that of spike trains has the steps second.
  Shape shape() const;
  /// The reals, or the words of the spike trains. A repeated step is there once.
  const DeviceArray& values() const { return values_; }
  bool are_spike_trains() const { return length_.has_value(); }

  Inputs to(const Device& device) const;
  /// `values()` in host memory, with every step.
  AnyTensor tensor() const;

 private:
  friend std::int64_t detail::repeats_of(const Inputs& inputs);

  DeviceArray values_;
  std::optional<std::int64_t> length_;
  std::int64_t repeats_ = 1;
};

}  // namespace bitspike
