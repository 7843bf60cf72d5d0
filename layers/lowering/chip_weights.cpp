#include "bitspike/layers/lowering/chip_weights.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "bitspike/core/finite.hpp"

namespace bitspike::detail {
namespace {

/// One large inhibitory weight would hide the loss of all excitation, so each sign is judged apart
/// too. But it is usual that so few weights are small.
constexpr i64 few = 4;

struct Squares {
  double signal = 0, error = 0;
  i64 count = 0;
};

}  // namespace

bool is_nearly_whole(double value) {
  return std::abs(value - std::rint(value)) <= 0x1p-21 * std::abs(value);
}

double held_bias(const ChipTraits& chip, double levels) {
  const double high = largest_level(chip.bias_bits);
  double step = 1;
  while (std::rint(levels / step) > high || std::rint(levels / step) < -high - 1) step *= 2;
  return std::rint(levels / step) * step;
}

ChipWeights::ChipWeights(const WeightedLayer& layer, Placement& placement,
                         std::vector<double> gains)
    : layer_(&layer),
      placement_(&placement),
      gains_(std::move(gains)),
      fan_in_(layer.weights().size() / layer.bias().size()) {
  for (i64 i = 0; i < layer.weights().size(); ++i) {
    least_ = std::min(least_, weight(i));
    most_ = std::max(most_, weight(i));
  }
  const auto& design = std::get<Fixed>(placement.arithmetic);
  const bool shares_sign = chip_of(placement.arithmetic)->shares_sign;
  bits_ = design.weight_bits.value_or(design.bits) + (shares_sign ? 1 : 0);
  const bool has_both_signs = least_ < 0 && most_ > 0;
  if (shares_sign && has_both_signs) spacing_ = 2;
  high_ = largest_level(bits_) + 1 - spacing_;
  low_ = shares_sign && !has_both_signs ? -high_ : -high_ - spacing_;
}

double ChipWeights::spike() const {
  return takes_spikes() ? 1 / static_cast<double>(placement_->spikes->divisor) : 1;
}

double ChipWeights::reach() const {
  return takes_spikes() ? spike() : placement_->inputs.value().range;
}

double ChipWeights::largest(i64 filter) const {
  return largest_magnitude(layer_->weights().rows(filter, 1)) * std::abs(gains_[filter]);
}

bool ChipWeights::has(double value) const {
  for (i64 i = 0; i < layer_->weights().size(); ++i) {
    if (std::abs(weight(i) - value) < 0x1p-21 * std::abs(value)) return true;
  }
  return false;
}

bool ChipWeights::are_declared() const {
  return are_given(std::get<Fixed>(placement_->arithmetic).weight_levels);
}

double ChipWeights::largest_bias() const {
  double most = 0;
  for (i64 filter = 0; filter < filters(); ++filter) most = std::max(most, std::abs(bias(filter)));
  return most;
}

SignedSums ChipWeights::sums(i64 filter, double input) const {
  SignedSums of;
  for (i64 i = filter * fan_in_; i < (filter + 1) * fan_in_; ++i)
    (weight(i) > 0 ? of.positive : of.negative) += std::abs(weight(i)) * input;
  // Numbers may have either sign.
  if (!takes_spikes()) of.positive = of.negative = of.positive + of.negative;
  (bias(filter) > 0 ? of.positive : of.negative) += std::abs(bias(filter));
  return of;
}

double ChipWeights::coarsest_unit(i64 filter) const {
  std::array<Squares, 2> by_sign;
  for (i64 i = filter * fan_in_; i < (filter + 1) * fan_in_; ++i) {
    if (weight(i) == 0) continue;
    Squares& own = by_sign[weight(i) > 0 ? 0 : 1];
    own.signal += weight(i) * weight(i);
    ++own.count;
  }
  // The variance of rounding is a twelfth of its step's square.
  const auto with_error = [&](double share, double signal, i64 count) {
    return share * tolerated_error * std::sqrt(12 * signal / static_cast<double>(count)) / spacing_;
  };
  const i64 count = by_sign[0].count + by_sign[1].count;
  if (count == 0) return std::numeric_limits<double>::infinity();
  double unit = with_error(0.5, by_sign[0].signal + by_sign[1].signal, count);
  for (const Squares& own : by_sign) {
    if (own.count > few) unit = std::min(unit, with_error(0.75, own.signal, own.count));
  }
  return unit;
}

ChipWeights ChipWeights::scaled(std::vector<double> factors) const {
  std::ranges::transform(factors, gains_, factors.begin(), std::multiplies());
  return {*layer_, *placement_, std::move(factors)};
}

double ChipWeights::error_of(i64 filter, const std::vector<i32>& levels, double unit) const {
  std::array<Squares, 2> by_sign;
  for (i64 i = filter * fan_in_; i < (filter + 1) * fan_in_; ++i) {
    const double exact = weight(i) / unit;
    if (exact == 0) continue;
    Squares& own = by_sign[exact > 0 ? 0 : 1];
    own.signal += exact * exact;
    own.error += (exact - levels[i]) * (exact - levels[i]);
    ++own.count;
  }
  const double signal = by_sign[0].signal + by_sign[1].signal;
  double worst = signal > 0 ? (by_sign[0].error + by_sign[1].error) / signal : 0;
  for (const Squares& own : by_sign) {
    if (own.count > few) worst = std::max(worst, own.error / own.signal);
  }
  return std::sqrt(worst);
}

int ChipWeights::fitting_shift(double unit) const {
  // Any more than this would round beyond the largest mantissa.
  const double least = least_unit() * (1 - 0x1p-20);
  int shift = 0;
  while (std::ldexp(unit, shift) < least) ++shift;
  return shift;
}

std::optional<int> ChipWeights::exact_shift(double unit) const {
  const int shift = fitting_shift(unit);
  if (shift > ChipTraits::largest_shift) return {};
  const double step = std::ldexp(unit * spacing_, shift);
  for (i64 i = 0; i < layer_->weights().size(); ++i) {
    if (!is_nearly_whole(weight(i) / step)) return {};
  }
  return shift;
}

void ChipWeights::place(double unit, const std::function<double(double)>& round_bias) const {
  std::vector<i32> levels(layer_->weights().size());
  for (i64 i = 0; i < std::ssize(levels); ++i) {
    const double exact = weight(i) / unit;
    levels[i] = static_cast<i32>(std::clamp(std::rint(exact / spacing_) * spacing_, low_, high_));
  }
  std::vector<double> errors(filters());
  std::vector<float> biases(filters());
  for (i64 filter = 0; filter < filters(); ++filter) {
    errors[filter] = error_of(filter, levels, unit);
    biases[filter] = finite_real("the bias", round_bias(bias(filter)));
  }
  const auto worst = std::ranges::max_element(errors);
  if (*worst > tolerated_error) {
    report(text("rounding changes its weights by more than a tenth in ",
                std::ranges::count_if(errors, [](double each) { return each > tolerated_error; }),
                " of ", filters(), " filters, and by ", std::rint(100 * *worst), "% in filter ",
                worst - errors.begin()));
  }
  placement_->fitted_weights = {{layer_->weights().shape(), std::move(levels)},
                                bits_,
                                unit,
                                {layer_->bias().shape(), std::move(biases)},
                                gains_};
}

}  // namespace bitspike::detail
