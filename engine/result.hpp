#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bitspike/engine/state.hpp"

namespace bitspike {

/// One recorded quantity of a layer, for every sample.
struct Signal {
  AnyTensor values;
  std::vector<std::string> axes;
  /// For integers, the real number that one unit stands for: overall, or for each channel.
  std::vector<double> scale;
};

/// By name: "output"; for a stochastic layer "levels", "streams" and "counts" too; for a
/// fixed-point one "levels" and "sums".
using Record = std::map<std::string, Signal>;

/// How many of a layer's inputs were outside its range.
struct Clipping {
  std::int64_t clipped = 0, total = 0;
};

struct Result {
  Tensor<float> outputs;
  std::map<std::string, Record> records;
  std::map<std::string, Clipping> clipping;  ///< for each layer that takes levels
  /// For each layer with a limited accumulator, how many sums overflowed it.
  std::map<std::string, std::int64_t> overflows;
  std::optional<State> state;           ///< after the last step, if the network has any
  std::optional<std::int64_t> correct;  ///< if there were labels
  std::optional<double> accuracy;       ///< a fraction; NaN for an empty batch

  /// For each sample, the flat index of the first maximum of its outputs, summed over steps. NaN
  /// never wins.
  Tensor<std::int64_t> predictions() const;
};

namespace detail {

Tensor<std::int64_t> predictions(const Tensor<float>& outputs, bool has_steps);
std::int64_t count_correct(const Tensor<float>& outputs, bool has_steps,
                           const Tensor<std::int64_t>& labels);

}  // namespace detail
}  // namespace bitspike
