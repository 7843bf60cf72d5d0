#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bitspike/engine/run/state.hpp"

namespace bitspike {

/// One recorded quantity of a layer, for every sample.
struct Signal {
  AnyTensor values;
  std::vector<std::string> axes;
  /// For integers, the real number that one unit stands for: overall, or for each channel.
  std::vector<double> scale;
  /// Of "spikes": the shape of the layer. Its neuron i, in row-major order, is bit i % 64 of word
  /// i / 64 of each step.
  Shape neurons;
};

/// By name: "output"; for a stochastic layer "levels", "streams" and "counts" too; for a
/// fixed-point one "levels" and "sums". Neurons have "voltage" and perhaps "current", and "spikes"
/// in place of "output" if they fire at most once a step.
using Record = std::map<std::string, Signal>;

/// How many of a layer's inputs were outside its range.
struct Clipping {
  std::int64_t clipped = 0, total = 0;
};

/// Where each sample stopped: after the first cycle or step in which the total so far of its
/// leading output was the margin ahead of the next, or else after the last.
struct Stopped {
  Tensor<std::int64_t> cycles;  ///< or steps
  Tensor<std::int64_t> predictions;
  std::optional<std::int64_t> correct = {};  ///< if there were labels
};

struct Result {
  Tensor<float> outputs;
  /// In place of `outputs`, if the run was told not to download them.
  std::optional<DeviceArray> device_outputs;
  bool has_steps = false;  ///< whether the outputs' second axis is steps
  std::map<std::string, Record> records;
  std::map<std::string, Clipping> clipping;  ///< for each layer that takes levels
  /// For each layer with a limited accumulator, how many sums overflowed it. For integer neurons
  /// and counter-adders, in how many steps one of them did, and how many of their inputs saturated.
  std::map<std::string, std::int64_t> overflows;
  std::optional<State> state;           ///< after the last step, if the network has any
  std::optional<std::int64_t> correct;  ///< if there were labels
  std::optional<double> accuracy;       ///< a fraction; NaN for an empty batch

  /// For each step or cycle, how many would be correct if the run ended with it.
  std::optional<Tensor<std::int64_t>> running_correct;
  /// What is valid but seldom meant, such as inputs that use almost none of their range.
  std::vector<std::string> warnings = {};
  /// What no design could hold, and the run has dropped.
  std::vector<std::string> losses = {};
  /// The rows, in order, in which a NaN voltage has silenced a neuron.
  std::vector<std::int64_t> silenced = {};
  std::int64_t chunks = 0;  ///< into how many the device cut the samples, which changes no bit
  std::optional<Stopped> stopped = {};  ///< if the run had a `stop_margin`

  /// For each sample, the flat index of the first maximum of its outputs, summed over steps. NaN
  /// never wins. A sample with nothing else, or a `silenced` one, has -1, which is never right.
  Tensor<std::int64_t> predictions() const;
  /// How many samples NaN has left without a prediction.
  std::int64_t nan_samples() const;
};

namespace detail {

Tensor<std::int64_t> predictions(const Tensor<float>& outputs, bool has_steps,
                                 const std::vector<std::int64_t>& silenced);
/// For each sample, how many classes come before its label: all, if it has no prediction.
Tensor<std::int64_t> label_ranks(const Tensor<float>& outputs, bool has_steps,
                                 const std::vector<std::int64_t>& silenced,
                                 const Tensor<std::int64_t>& labels);
/// -1 if all are NaN.
std::int64_t first_maximum(const std::vector<double>& values);

}  // namespace detail
}  // namespace bitspike
