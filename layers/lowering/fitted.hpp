// A layer in the integers of a chip, which it shares with its synapses or its neurons.
#pragma once

#include "bitspike/layers/neurons/widths.hpp"

namespace bitspike::detail {

/// Its neurons' gains are part of both the levels and the bias.
struct FittedWeights {
  Tensor<i32> levels;
  i64 bits;     ///< of a level, with its sign
  double unit;  ///< what one level stands for
  Tensor<float> bias;
  std::vector<double> factors;  ///< by which each filter was multiplied
};

/// A layer whose spikes a chip adds to a current one by one.
struct DeliveredSynapse {
  int node;
  double pooled;   ///< how many of its outputs add up on their way
  bool is_direct;  ///< whether no layer lies on that way
};

struct FittedNeurons {
  NeuronModel model;  ///< whose numbers the chip holds in those units
  NeuronUnits units;
  std::vector<DeliveredSynapse> delivered = {};  ///< in their order, if that can matter
  double affordable_range = 0;                   ///< the largest that costs their weights little
};

}  // namespace bitspike::detail
