// What can be counted in spikes: trains, or whole numbers of shape (batch, steps, ...).
#pragma once

#include "bitspike/engine/simulator.hpp"

namespace bitspike {
namespace spikes {

/// The recorded spikes of a layer whose neurons fire at most once a step, as (batch, ...) trains.
Streams trains(const Result& result, const std::string& layer);

/// (batch, ...): the spikes of each neuron.
Tensor<std::int64_t> counts(const Inputs& spikes);

/// (batch, ...): the step of each neuron's first spike, or the number of steps if it has none.
Tensor<std::int64_t> first_spike(const Inputs& spikes);

/// As in `RunOptions`.
struct OperationOptions {
  std::optional<Tensor<std::int64_t>> durations = {};
  std::int64_t first_sample = 0;
  std::function<void(std::int64_t)> progress = {};
};

/// Runs the inputs from rest. For each dense or convolution layer that takes spikes, and each
/// sample: the sum over the spikes sent to it of how many outputs each one reaches.
std::map<std::string, Tensor<std::int64_t>> synaptic_operations(
    const Simulator& simulator, const Inputs& inputs, const OperationOptions& options = {});

}  // namespace spikes

namespace detail {

/// From the values of the signal "spikes", (batch, steps, words).
Streams spike_trains(const Tensor<u64>& words, const Shape& neurons);

}  // namespace detail
}  // namespace bitspike
