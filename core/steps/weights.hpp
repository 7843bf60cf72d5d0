// From a layer's real weights to their levels: on the host, and as a step for training.
#pragma once

#include <vector>

#include "bitspike/core/rules/weights.h"
#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

/// What the weights' top level stands for.
struct WeightScaling {
  bool is_scaled = true;  ///< else 1
  bool by_filter = true;  ///< else by the largest of all
  bool to_power_of_two = false;
};

/// For each entry of the first axis, by `scale_of_largest`.
std::vector<float> scales_of(const Tensor<float>& weights, const WeightScaling& scaling);

struct MadeLevels {
  Tensor<i32> levels;
  i64 beyond;  ///< how many values exceed their scale
};

/// Equally many of the values have each of the scales.
MadeLevels levels_of(const Tensor<float>& values, const std::vector<double>& scales,
                     const WeightRule& rule);

/// For each level, an entry of `by_sign`, (2, fan-in): of its second row if the level is negative.
Tensor<u32> places_of(const Tensor<i32>& levels, const Tensor<u32>& by_sign);

/// Real weights, (filters, fan-in), and an input range -> their levels. A batch is a single row.
/// Its state is never read, and takes all else that follows from the two.
struct LevelWeights {
  enum Slot {
    scales,        ///< float32 for each filter, by `scale_of_largest`
    units,         ///< float32 for each filter, by `unit_of_sum`, and canonical
    range,         ///< one float32, by `scale_of_range`
    input_factor,  ///< one float32, by `levels_per_unit`, and canonical
    places,        ///< by `places_of`, if there are `places_by_sign`
    slots,
  };
  i64 filters, fan_in;
  WeightRule rule;
  WeightScaling scaling;
  Tensor<u32> places_by_sign = {};
  bool range_to_power_of_two = false;
  i32 input_top = 1;
  double full = 1;

  i64 output_bytes() const { return 4 * filters * fan_in; }
  std::vector<i64> state_bytes() const {
    return {4 * filters, 4 * filters, 4, 4, places_by_sign.size() > 0 ? output_bytes() : 0};
  }
};

}  // namespace bitspike::detail
