// What the layers of a network see in float, kept in a size that no number of samples changes.
#pragma once

#include <set>

#include "bitspike/engine/network/network.hpp"
#include "bitspike/engine/run/executor.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// A dense or convolution layer's filter.
struct FilterSize {
  float largest = 0;
  double mean = 0;  ///< of its weights' magnitudes, over the largest
  double gain = 1;  ///< the magnitude of the factor of a batch norm that alone reads it
};

/// The magnitudes of one layer's inputs, in bins. They are counted in integers, so the order of the
/// samples leaves no trace.
struct Sightings {
  /// A bin holds the float32 numbers whose bits are the same above these: 16 to an octave.
  static constexpr int low_bits = 19;
  static constexpr int bins = 1 << (31 - low_bits);

  /// What an error of one input does to the layer's output: the sum, over the weights that it
  /// meets, of their squares, and of the squares of their filters' largest.
  struct Reach {
    u64 by_weights = 0, by_scales = 0;
  };

  std::vector<Reach> reach_by_bin = std::vector<Reach>(bins);
  float largest = 0;   ///< NaN if there was one
  double settled = 0;  ///< of and behind leaky states: `largest` if the samples go on
  std::vector<float> largest_by_channel;
  std::vector<float> largest_by_signal;  ///< in the order in which the layer offers them
  std::vector<FilterSize> filters;
  i64 fan_in = 1;
  std::vector<Sightings> operands;  ///< of a product: the same for each one alone
};

/// Runs samples in float, and keeps the `Sightings` of some layers.
class Survey {
 public:
  /// For those of the `layers` that are `repeated`, it repeats samples that are too short.
  Survey(const Network& network, const std::vector<std::string>& layers,
         const std::vector<std::string>& repeated, std::optional<i64> input_spikes,
         const Device& device);

  void add(const Inputs& samples, i64 first_sample, const Progress& progress);

  std::map<std::string, Sightings> sightings() && { return std::move(sightings_); }

 private:
  using Largest = std::map<std::string, float>;

  /// Runs the samples again and again from their `state`, and returns the steps in all.
  i64 repeat(const Inputs& samples, i64 first_sample,
             State::ByLayer<std::vector<DeviceArray>> state, Largest& largest) const;

  Network network_;
  Executor executor_;
  std::vector<Probe> probes_, settling_probes_;
  std::set<std::string> settles_;
  std::vector<std::size_t> places_;  ///< of each probe among those of its layer
  i64 settling_steps_ = 0;
  std::map<std::string, Sightings> sightings_;
  std::map<std::string, std::vector<Sightings::Reach>> reach_by_channel_;
};

/// NaN if there is one.
float largest_magnitude(const Tensor<float>& values);

/// The input range under which a layer's expected square error is least, by the model in
/// docs/arithmetic.md. It has seen something other than zeros, and all of it was finite.
float least_error_range(const Sightings& seen, const Placement& placement);
/// The same for the two operands of a product.
std::vector<double> least_error_ranges(const Sightings& seen, const Placement& placement);

}  // namespace bitspike::detail
