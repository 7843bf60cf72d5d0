#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "bitspike/bitstream/correlation.hpp"
#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/rules/exp.h"
#include "bitspike/engine/calibration/survey.hpp"

namespace bitspike::detail {
namespace {

/// What is clipped, or rounded to zero, is missing from a sum, whereas other errors partly cancel.
constexpr double lost_weight = 3;
/// 2^(-1 / 16), from one range that is tried to the next.
constexpr double range_ratio = 0.9576032806985737;
constexpr double narrowest_share = 0x1p-10;
/// The largest input keeps at least this level, or a noisy adder would do best with no input at
/// all.
constexpr double least_level = 8;

struct Bin {
  double value, by_weights, by_scales;
};

std::vector<Bin> filled_bins(const Sightings& seen) {
  std::vector<Bin> bins;
  for (u32 bin = 0; bin < Sightings::bins; ++bin) {
    const auto [by_weights, by_scales] = seen.reach_by_bin[bin];
    if (by_scales == 0) continue;
    const auto middle = std::bit_cast<float>((2 * bin + 1) << (Sightings::low_bits - 1));
    bins.push_back({bin == 0 ? 0 : std::min(middle, seen.largest), static_cast<double>(by_weights),
                    static_cast<double>(by_scales)});
  }
  return bins;
}

/// A layer's weights under the design's rule for their scales.
struct ScaledWeights {
  double mean = 1;     ///< of their magnitudes over their scales
  double stretch = 1;  ///< the scales' squares over those of the filters' largest weights
};

ScaledWeights scaled_weights(const std::vector<FilterSize>& filters, const Levels& rule,
                             bool folds) {
  const auto built = [&](const FilterSize& filter) {
    return static_cast<float>(filter.largest * (folds ? filter.gain : 1));
  };
  float overall = 0;
  for (const FilterSize& filter : filters) overall = std::max(overall, built(filter));
  double own = 0;
  double chosen = 0;
  double means = 0;
  for (const FilterSize& filter : filters) {
    const double largest = filter.largest * filter.gain;
    const double scale =
        scale_for(rule, is_by_channel(rule) ? built(filter) : overall) * (folds ? 1 : filter.gain);
    own += largest * largest;
    chosen += scale * scale;
    means += filter.mean * largest * scale;
  }
  return own > 0 ? ScaledWeights{means / chosen, chosen / own} : ScaledWeights{};
}

constexpr double largest_exponent = 80;

double decay(double exponent) {
  return exp_real(static_cast<float>(-std::min(exponent, largest_exponent)));
}

/// The chance that a Poisson count of this mean is below `n`.
double chance_below(i64 n, double mean) {
  mean = std::min(mean, largest_exponent);
  double term = 1;
  double sum = 1;
  for (i64 k = 1; k < n; ++k) {
    term *= mean / static_cast<double>(k);
    sum += term;
  }
  return decay(mean) * sum;
}

/// What a design does to a product, beyond rounding its input. An input is a share of the range,
/// and errors are in units of the range times the filter's scale.
class ErrorModel {
 public:
  ErrorModel(const Sightings& seen, const Placement& placement)
      : fan_in_(static_cast<double>(seen.fan_in)) {
    const bool folds = folds_batch_norm(placement.arithmetic);
    if (const auto* fixed = std::get_if<Fixed>(&placement.arithmetic)) {
      weights_ = scaled_weights(seen.filters, fixed->weight_levels, folds);
      if (!fixed->accumulator_bits) return;
      const double full =
          input_top(*fixed).value() *
          static_cast<double>(symmetric_top(fixed->weight_bits.value_or(fixed->bits)));
      // Products of both signs meet in it, and mostly cancel.
      capacity_ =
          std::ldexp(std::sqrt(fan_in_) / 8, static_cast<int>(*fixed->accumulator_bits) - 1) / full;
    } else if (!seen.filters.empty()) {
      const auto& design = std::get<Stochastic>(placement.arithmetic);
      weights_ = scaled_weights(seen.filters, design.weight_levels, folds);
      multiply(design);
      add(design.adder, static_cast<double>(design.length), placement.weight_shape);
    }
  }

  /// Whether a range beyond the largest input can do any good.
  bool saturates() const { return group_ > 0 || capacity_ > 0; }

  /// The variance of one product.
  double noise(double input) const {
    if (length_ == 0) return 0;
    // A bipolar product is as noisy for a zero as for any other input.
    const double gain = bipolar_ ? 16 : 1;
    const double ones = (bipolar_ ? 1 / gain : input * weights_.mean) * length_ / sampled_;
    const double counted = ones > 0 ? ones * variance_ / (ones + variance_) : 0;
    return weights_.stretch *
           (gain * sampled_ * sampled_ * counted / (length_ * length_) + residue_);
  }

  /// What a full adder loses, as a share of the signal's square.
  double loss(double mean_input) const {
    const double on_a_rail = mean_input * weights_.mean / 2;
    // Against what is left, since an OR that is always one has no noise to weigh it against.
    const double hidden = 1 / chance_below(group_limit_, group_ * on_a_rail) - 1;
    if (group_ > 0) return hidden * hidden;
    if (capacity_ == 0 || on_a_rail == 0) return 0;
    // The sums of a layer spread about as widely as Rayleigh's distribution does.
    const double room = capacity_ / (fan_in_ * on_a_rail);
    return decay(room * room);
  }

 private:
  void multiply(const Stochastic& design) {
    bipolar_ = design.coding == Coding::Bipolar;
    const Generator& inputs = design.multiplier == Multiplier::Gate ? design.inputs : Ramp{};
    // The counter multiplier's input is spread as evenly as Sobol's first dimension.
    const Generator& weights = is_counter(design.multiplier) ? Sobol{1}
                               : std::holds_alternative<GivenStreams>(design.weights)
                                   ? Philox{}
                                   : design.weights;
    // Cycles that repeat earlier ones average nothing out.
    const auto first = period_within(inputs, design.length);
    const auto second = period_within(weights, design.length);
    const i64 length =
        first && second ? std::min(std::lcm(*first, *second), design.length) : design.length;
    length_ = static_cast<double>(length);
    variance_ = product_variance(inputs, weights, length);
  }

  void add(const Adder& adder, double length, const Shape& weights) {
    if (const auto* mux = std::get_if<adders::Mux>(&adder))
      sampled_ = mux->group ? std::min(static_cast<double>(*mux->group), fan_in_) : fan_in_;
    if (const auto* counter = std::get_if<adders::Counter>(&adder)) {
      const double scale = counter->scale ? static_cast<double>(*counter->scale) : fan_in_;
      residue_ = scale * scale / (bipolar_ ? 3 : 6) / fan_in_ / (length * length);
      if (scale < fan_in_) capacity_ = scale;
    }
    if (const auto* exact = std::get_if<adders::Exact>(&adder);
        exact != nullptr && exact->bits && !bipolar_)
      capacity_ = std::ldexp(1 / length, static_cast<int>(*exact->bits));
    if (const auto* gate = std::get_if<adders::Or>(&adder)) {
      const i64 group = groups_of(*gate, weights).size;
      if (group > gate->n) group_ = static_cast<double>(group - 1);
      group_limit_ = gate->n;
    }
  }

  double fan_in_;
  ScaledWeights weights_;
  double length_ = 0;
  bool bipolar_ = false;
  double variance_ = 0;  ///< of the count of a product that is not small
  double sampled_ = 1;   ///< a product is looked at in one of so many cycles
  double residue_ = 0;   ///< a product's share of the variance of what stays in the adder
  double group_ = 0;     ///< the other products in an OR
  i64 group_limit_ = 1;  ///< a one is hidden where so many of those have one too
  double capacity_ = 0;  ///< the largest sum of a rail, if there is one
};

double expected_error(const std::vector<Bin>& bins, const ErrorModel& model, double range,
                      i32 top) {
  const double level = 1.0 / top;
  double error = 0;
  double signal = 0;
  double inputs = 0;
  double total = 0;
  for (const auto& [value, by_weights, by_scales] : bins) {
    const double input = value / range;
    const double encoded = input < level / 2 ? 0 : std::min(input, 1.0);
    const double own = encoded == input && input > 0
                           ? level * level / 12
                           : lost_weight * (input - encoded) * (input - encoded);
    error += by_weights * own + by_scales * model.noise(encoded);
    signal += by_weights * input * input;
    inputs += by_scales * encoded;
    total += by_scales;
  }
  return range * range * (error + (total > 0 ? signal * model.loss(inputs / total) : 0));
}

float best_range(const Sightings& seen, const std::vector<Bin>& bins, const Placement& placement) {
  const ErrorModel model(seen, placement);
  const i32 top = input_top(placement.arithmetic).value();
  const Levels rule = seen.filters.empty() ? Levels{} : input_levels_of(placement.arithmetic);
  float best = seen.largest;
  double least = std::numeric_limits<double>::infinity();
  const auto attempt = [&](double share) {
    const double range = share * seen.largest;
    if (share != 1 && (range < 0x1p-126 || range >= 0x1p127)) return;
    const double error =
        expected_error(bins, model, scale_for(rule, static_cast<float>(range)), top);
    if (error >= least) return;
    least = error;
    best = static_cast<float>(range);
  };
  double share = 1;
  while (share > narrowest_share) attempt(std::exchange(share, share * range_ratio));
  share = 1 / range_ratio;
  while (model.saturates() && share * least_level < top * 1.01)
    attempt(std::exchange(share, share / range_ratio));
  return best;
}

/// The other operand of a product takes the place of one filter's weights.
float best_range_beside(const Sightings& own, const Sightings& other, double range,
                        const Placement& placement) {
  double count = 0, mean = 0, square = 0;
  for (const Bin& bin : filled_bins(other)) {
    const double share = std::min(bin.value / range, 1.0);
    count += bin.by_scales;
    mean += bin.by_scales * share;
    square += bin.by_scales * share * share;
  }
  Sightings seen = own;
  seen.filters = {{1, mean / count}};
  std::vector<Bin> bins = filled_bins(own);
  for (Bin& bin : bins) bin.by_weights *= square / count;
  return best_range(seen, bins, placement);
}

}  // namespace

float least_error_range(const Sightings& seen, const Placement& placement) {
  return best_range(seen, filled_bins(seen), placement);
}

std::vector<double> least_error_ranges(const Sightings& seen, const Placement& placement) {
  Placement of_first = placement;
  if (auto* design = std::get_if<Fixed>(&of_first.arithmetic)) {
    design->weight_levels = {};
    design->weight_bits = design->activation_bits;
  }
  Placement of_second = of_first;
  if (auto* design = std::get_if<Stochastic>(&of_second.arithmetic)) {
    auto& unswapped = std::get<Stochastic>(of_first.arithmetic);
    unswapped.weight_levels = design->weight_levels = {};
    design->inputs = unswapped.weights;
    design->weights = unswapped.inputs;
  }
  const Sightings &first = seen.operands[0], &second = seen.operands[1];
  const float rough = best_range_beside(first, second, second.largest, of_first);
  const float chosen = best_range_beside(second, first, rough, of_second);
  return {best_range_beside(first, second, chosen, of_first), chosen};
}

}  // namespace bitspike::detail
