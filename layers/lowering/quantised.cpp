#include "bitspike/layers/lowering/quantised.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "bitspike/core/finite.hpp"

namespace bitspike::detail {
namespace {

double largest_scaled(const LevelScale& scale, i64 largest_sum) {
  i64 largest = 0;
  for (std::size_t i = 0; i < scale.shift.size(); ++i) {
    const i64 product = largest_sum * scale.multiplier[i] + std::abs(scale.bias[i]);
    largest = std::max(largest, shift_half_even(product, scale.shift[i]));
  }
  return static_cast<double>(largest);
}

float finite_float(const char* what, double value) {
  if (value > std::numeric_limits<float>::max()) fail(what, ", ", value, ", does not fit float32");
  return static_cast<float>(value);
}

bool is_wide(i64 largest_sum) { return largest_sum > std::numeric_limits<i32>::max(); }

}  // namespace

LevelScale level_scale(const std::vector<double>& units, const Tensor<float>& bias,
                       const LevelRange& next, i64 largest_sum) {
  const double multiplier_bound = std::ldexp(
      1, 61 - std::max(31, static_cast<int>(std::bit_width(static_cast<u64>(largest_sum)))));
  LevelScale scale;
  for (i64 filter = 0; filter < bias.size(); ++filter) {
    const auto scaled = [&](double value, int shift) {
      return std::rint(std::ldexp(value / next.unit(), shift));
    };
    int shift = 62;
    while (scaled(units[filter], shift) >= multiplier_bound ||
           std::abs(scaled(bias[filter], shift)) > 0x1p61) {
      if (--shift < 0) {
        fail("the next layer's input range, ", next.range, ", is too small for output ", filter,
             ", where one unit of the sum stands for ", units[filter], " and the bias is ",
             bias[filter]);
      }
    }
    scale.multiplier.push_back(static_cast<i32>(scaled(units[filter], shift)));
    scale.bias.push_back(static_cast<i64>(scaled(bias[filter], shift)));
    scale.shift.push_back(shift);
  }
  return scale;
}

ResolvedWeights resolve_weights(const Placement& placement, const Tensor<float>& weights,
                                const WeightRule& rule, const WeightScaling& scaling) {
  const i64 filters = weights.shape()[0];
  ResolvedWeights resolved{
      .levels = resident_tensor<i32>(weights.shape()),
      .scales = placement.is_open ? std::vector<float>(filters, 1) : scales_of(weights, scaling),
      .making = {filters, weights.size() / filters, rule, scaling}};
  for (const float scale : resolved.scales) finite_real("the scale", scale);
  return resolved;
}

float own_scale(const Placement& placement, i64 filter, i32 top) {
  const std::vector<float>& units = placement.weight_grid.value().units;
  double unit = units[filter];
  // The layer is depthwise, and `with_channel_ranges` has scaled its weights so.
  if (const std::vector<float>& ranges = placement.channel_ranges; !ranges.empty())
    unit *= double{ranges[filter * ranges.size() / units.size()]} / placement.inputs.value().range;
  return finite_real("the scale", unit * top);
}

Quantise make_to_levels(Lowering& lowering, const Value& input) {
  const LevelRange range = lowering.placement().inputs.value();
  const i64 elements = element_count(input.shape);
  Quantise step{elements, {}, lowering.clip(range.top, elements)};
  if (input.number() == Number::real) {
    step.scale = finite_float("the number of levels per unit of input",
                              levels_per_unit(range.top, range.range));
  }
  lowering.resolve_inputs().factor = step.scale;
  return step;
}

InputLevels lower_levels(Lowering& lowering, const Value& input, const Quantise& step,
                         i64 least_bits, const std::optional<Corrupt>& faults) {
  const LevelRange range = lowering.placement().inputs.value();
  Value levels{lowering.emit(step, {input.id}), input.shape, range.unit(),
               (input.non_negative || step.clip.low == 0) && !faults,
               Word::with_sign(std::max(Word::up_to(step.clip.high, true).bits, least_bits))};
  if (faults) levels.id = lowering.emit(*faults, {levels.id});
  const Probe probe = lowering.probe("levels", levels);
  lowering.offer(probe);
  return {levels, probe};
}

Value lower_scaling(Lowering& lowering, const Value& sums, i64 largest,
                    const std::vector<double>& units, const Tensor<float>& bias) {
  Rescale step{
      make_window(sums.layout == AxisOrder::channels_last ? sums.shape : Shape{bias.size(), 1, 1},
                  1, {}),
      {}};
  step.wide = is_wide(largest);
  if (const auto& next = lowering.placement().next_inputs) {
    const LevelScale scale = level_scale(units, bias, *next, largest);
    step.scale = lowering.resolved().to_levels.emplace(scale);
    lowering.resolved().largest_level = largest_scaled(scale, largest);
    return {lowering.emit(step, {sums.id}), sums.shape, next->unit()};
  }
  if (lowering.placement().is_open) {
    step.scale = RealScale{};
    return {lowering.emit(step, {sums.id}), sums.shape};
  }
  RealScale scale{{}, {bias.begin(), bias.end()}};
  for (const double unit : units) {
    scale.scale.push_back(finite_float("the value of one unit of the sum", unit));
  }
  step.scale = lowering.resolved().to_reals.emplace(scale);
  return {lowering.emit(step, {sums.id}), sums.shape};
}

std::vector<double> offer_sums(Lowering& lowering, const Sums& sums, const Tensor<float>& bias) {
  const bool wide = is_wide(sums.largest);
  Probe probe = lowering.probe(sums.signal, sums.value, wide ? 8 : 4);
  probe.element = wide ? Element::wide_count : Element::count;
  const auto range = static_cast<float>(lowering.resolved().inputs.value().range);
  ResolvedWeights& weights = lowering.resolved().weights.value();
  weights.making.full = sums.full;
  for (const float scale : weights.scales)
    probe.scale.push_back(unit_of_sum(range, scale, sums.full));
  lowering.offer(probe);
  lowering.resolved().sum_bias = bias;
  return lowering.resolved().sum_units = probe.scale;
}

Value lower_output(Lowering& lowering, const RealConv& layer, const Sums& sums) {
  return lower_scaling(lowering, sums.value, sums.largest, offer_sums(lowering, sums, layer.bias),
                       layer.bias);
}

bool packs_spikes(const Lowering& lowering, const Value& input) {
  const Placement& placement = lowering.placement();
  return input.shape.size() == 1 && placement.takes_binary_spikes() && !placement.is_open;
}

int lower_spike_dense(Lowering& lowering, const SpikeDense& step, const Value& input) {
  return lowering.emit(step, {lowering.emit(PackSpikes{step.inputs}, {input.id})});
}

}  // namespace bitspike::detail
