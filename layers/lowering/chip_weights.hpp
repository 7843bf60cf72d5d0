// A dense or convolution layer's weights as the mantissas and the shift of a chip.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {

/// Whether it is whole, up to the rounding of the float32 numbers that it came from.
bool is_nearly_whole(double value);

/// The nearest whole number that the chip holds as a bias, if it is not too large.
double held_bias(const ChipTraits& chip, double levels);

/// The sums of a filter's positive terms, and of the magnitudes of its negative ones.
struct SignedSums {
  double positive = 0, negative = 0;

  double largest() const { return std::max(positive, negative); }
};

class ChipWeights {
 public:
  /// Each filter is multiplied by its entry of `gains`.
  ChipWeights(const WeightedLayer& layer, Placement& placement, std::vector<double> gains);

  /// What one spike, or an input of 1, is worth beside its weight.
  double spike() const;
  /// The same, but for inputs that are no spikes, their range.
  double reach() const;
  bool takes_spikes() const { return placement_->spikes.has_value(); }
  double largest() const { return std::max(most_, -least_); }
  /// The least that a mantissa of 1 can stand for.
  double least_unit() const { return std::max(most_ / high_, least_ / low_); }

  i64 filters() const { return std::ssize(gains_); }
  double largest(i64 filter) const;
  double bias(i64 filter) const { return layer_->bias()[filter] * gains_[filter]; }
  /// With its bias, if each input is as large as `input`.
  SignedSums sums(i64 filter, double input) const;
  /// The most that a mantissa of 1 can stand for, if rounding is to change the filter little.
  double coarsest_unit(i64 filter) const;
  /// With each filter multiplied by its factor too.
  ChipWeights scaled(std::vector<double> factors) const;

  /// The least shift with which the weights are mantissas of `unit` as they are.
  std::optional<int> exact_shift(double unit) const;
  /// The least with which they fit.
  int fitting_shift(double unit) const;

  /// Gives the placement mantissas of `unit`, and the bias as `round_bias` makes it.
  void place(double unit, const std::function<double(double)>& round_bias) const;
  bool are_whole() const { return std::ranges::all_of(layer_->weights(), is_nearly_whole); }
  /// Whether one of them is that, up to the rounding of float32.
  bool has(double value) const;
  /// Whether the design says that they are the chip's own integers.
  bool are_declared() const;
  double largest_bias() const;
  void report(const std::string& misfit) const { placement_->misfits.push_back(misfit); }

 private:
  double weight(i64 index) const { return layer_->weights()[index] * gains_[index / fan_in_]; }
  /// The share by which rounding has changed a filter, or its weights of one sign.
  double error_of(i64 filter, const std::vector<i32>& levels, double unit) const;

  const WeightedLayer* layer_;
  Placement* placement_;
  std::vector<double> gains_;
  i64 fan_in_, bits_;
  double least_ = 0, most_ = 0;
  double low_, high_, spacing_ = 1;  ///< of its mantissas
};

}  // namespace bitspike::detail
