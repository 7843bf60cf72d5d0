// Least-squares read-outs.
#pragma once

#include "bitspike/layers/dense.hpp"

namespace bitspike::spikes {

/// The layer that takes (samples, features) nearest to (samples, outputs): it minimises the sum of
/// the squared errors plus `ridge` times that of the squared weights. The bias is free. Features
/// and outputs together are at most 16,384.
DenseLayer fit_readout(const Tensor<float>& features, const Tensor<float>& targets,
                       double ridge = 1e-3);

/// The same with an output for each class up to the largest label: 1 for the sample's, else 0.
DenseLayer fit_classifier(const Tensor<float>& features, const Tensor<std::int64_t>& labels,
                          double ridge = 1e-3);

}  // namespace bitspike::spikes
