#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bitspike/core/tensor.hpp"

namespace bitspike {

/// One recorded quantity of a layer, for every sample.
struct Signal {
  AnyTensor values;
  std::vector<std::string> axes;
  /// For integers, the real number that one unit stands for: overall, or for each channel.
  std::vector<double> scale;
};

/// By name: "output", and for a stochastic layer "levels", "streams" and "counts".
using Record = std::map<std::string, Signal>;

/// How many of a layer's inputs were outside its range.
struct Clipping {
  std::int64_t clipped = 0, total = 0;
};

struct Result {
  Tensor<float> outputs;
  std::map<std::string, Record> records;
  std::map<std::string, Clipping> clipping;  ///< for each stochastic layer
  std::optional<std::int64_t> correct;       ///< if there were labels
  std::optional<double> accuracy;            ///< a fraction; NaN for an empty batch

  /// For each sample, the flat index of the first maximum of its outputs. NaN never wins.
  Tensor<std::int64_t> predictions() const;
};

namespace detail {

Tensor<std::int64_t> predictions(const Tensor<float>& outputs);
std::int64_t count_correct(const Tensor<float>& outputs, const Tensor<std::int64_t>& labels);

}  // namespace detail
}  // namespace bitspike
