#include <cmath>

#include "bitspike/core/finite.hpp"
#include "bitspike/core/steps/int_conv.hpp"
#include "bitspike/layers/lowering/quantised.hpp"
#include "bitspike/layers/lowering/stochastic/levels.hpp"

namespace bitspike::detail {

namespace {

Tensor<i32> with_faulty_words(const Tensor<i32>& levels, const Faults& of, int node, i64 bits) {
  const Corrupt faults = make_corrupt(of, Use::stored_flips, node, levels.size(), bits, true);
  std::vector<i32> read(levels.size());
  for (i64 i = 0; i < levels.size(); ++i) {
    const u32 word = corrupted(faults, i, levels[i]);
    read[i] = faulty_word(static_cast<i32>(word), 0, 0, 0, static_cast<i32>(bits));
  }
  return {levels.shape(), std::move(read)};
}

/// Refuses weights that are not whole levels, or that do not fit the word in their unit.
std::vector<float> given_scales(const Levels& given, const WeightRule& rule,
                                const Tensor<float>& weights) {
  const i64 filters = weights.shape()[0];
  std::vector<float> scales = given.unit.empty() ? std::vector{1.0F} : given.unit;
  if (scales.size() == 1) scales.resize(filters, float{scales[0]});
  if (std::ssize(scales) != filters)
    fail("weight_levels has ", scales.size(), " units, and the layer ", filters, " filters");
  for (i64 filter = 0; filter < filters; ++filter) {
    const float unit = scales[filter];
    scales[filter] *= static_cast<float>(rule.one);
    for (const float weight : weights.rows(filter, 1)) {
      const double level = std::rint(double{weight} / unit);
      if (level >= rule.low && level <= rule.high && (!given.unit.empty() || level == weight))
        continue;
      fail("its weights must be ", given.unit.empty() ? "whole levels" : text("levels of ", unit),
           " from ", rule.low, " to ", rule.high, ", not ", weight, " in filter ", filter);
    }
  }
  return scales;
}

/// A word holds minus its scale, but not the scale itself.
void make_room_for_largest(const Tensor<float>& weights, bool by_filter,
                           std::vector<float>& scales) {
  for (i64 filter = 0; filter < std::ssize(scales); ++filter) {
    const float scale = scales[filter];
    if (std::ranges::count(weights.rows(filter, 1), scale) == 0) continue;
    scales[filter] = finite_real("the scale", 2.0 * scale);
    if (!by_filter) std::ranges::fill(scales, float{scales[filter]});
  }
}

ResolvedWeights scaled_weights(Lowering& lowering, const Fixed& design,
                               const Tensor<float>& values) {
  const Levels& given = design.weight_levels;
  const i64 bits = design.weight_bits.value_or(design.bits);
  const auto [one, low, high] = word_levels(given, bits);
  const WeightRule rule{one, low, high, 0, static_cast<i32>(given.rounding), 1, 0};
  const WeightScaling scaling{depends_on_data(given),
                              is_by_channel(given) || !depends_on_data(given),
                              is_power_of_two(given)};
  ResolvedWeights weights = resolve_weights(lowering.placement(), values, rule, scaling);
  weights.word = Word::with_sign(bits);
  weights.one = one;
  if (lowering.placement().is_open) return weights;
  if (are_given(given)) weights.scales = given_scales(given, rule, values);
  if (scaling.to_power_of_two && given.reaches_top)
    make_room_for_largest(values, scaling.by_filter, weights.scales);
  const auto [levels, beyond] =
      levels_of(values, {weights.scales.begin(), weights.scales.end()}, rule);
  if (beyond > 0 && !are_given(given))
    lowering.warn(text(beyond, " of its weights are beyond 1, and were clipped"));
  weights.levels = levels;
  return weights;
}

/// In words that are as wide as they need.
ResolvedWeights own_weights(const Placement& placement, const Tensor<float>& values) {
  const i64 bits = placement.weight_grid.value().all_levels().signed_bits();
  const i32 one = i32{1} << (bits - 1);
  std::vector<float> scales(values.shape()[0]);
  for (i64 filter = 0; filter < std::ssize(scales); ++filter)
    scales[filter] = own_scale(placement, filter, one);
  const WeightRule rule{one, -one, one - 1, 0, BS_ROUND_HALF_EVEN, 0, 0};
  return {levels_of(values, {scales.begin(), scales.end()}, rule).levels, scales,
          Word::with_sign(bits), one};
}

ResolvedWeights chip_weights(const FittedWeights& fitted, const Shape& shape) {
  const i32 one = i32{1} << (fitted.bits - 1);
  return {fitted.levels.reshaped(shape),
          std::vector(shape[0], finite_real("the scale", fitted.unit * one)),
          Word::with_sign(fitted.bits),
          one,
          0,
          {},
          fitted.factors};
}

ResolvedWeights weight_levels(Lowering& lowering, const Fixed& design,
                              const Tensor<float>& values) {
  const Placement& placement = lowering.placement();
  ResolvedWeights weights = placement.fitted_weights
                                ? chip_weights(*placement.fitted_weights, values.shape())
                            : placement.weight_grid ? own_weights(placement, values)
                                                    : scaled_weights(lowering, design, values);
  if (design.faults && (design.faults->weights || design.faults->stored_weights)) {
    weights.levels =
        with_faulty_words(weights.levels, *design.faults, placement.node, weights.word.bits);
  }
  return weights;
}

i64 input_bits(const Placement& placement, const Fixed& design) {
  return placement.input_grid ? placement.input_grid->levels.signed_bits()
                              : design.activation_bits.value_or(design.bits);
}

std::optional<Corrupt> input_faults(const Placement& placement, const Fixed& design, i64 inputs) {
  if (!design.faults || !design.faults->inputs) return {};
  if (placement.spikes)
    fail("it takes spikes, which are no words, so faults can only be on its weights");
  return make_corrupt(*design.faults, Use::input_flips, placement.node, inputs,
                      input_bits(placement, design), true);
}

/// The clipped levels, and their largest magnitude.
std::pair<Value, i32> lower_words(Lowering& lowering, const Fixed& design, const Value& input) {
  const Placement& placement = lowering.placement();
  const Levels& rule = design.input_levels;
  const i64 bits = input_bits(placement, design);
  Quantise step = make_to_levels(lowering, input);
  if (const auto& grid = placement.input_grid) {
    step.clip.low = rule.is_signed ? static_cast<i32>(grid->levels.low) : 0;
    step.clip.high = static_cast<i32>(grid->levels.high);
  } else if (!placement.spikes) {
    const WordLevels word = word_levels(rule, bits);
    step.clip.low = word.low;
    step.clip.high = word.high;
    step.rounding = static_cast<i32>(rule.rounding);
    step.by_magnitude = rule.rounding != Levels().rounding;
  }
  const auto faults = input_faults(placement, design, step.elements);
  // A fault can make the one word that has no positive twin.
  const i32 largest = faults ? i32{1} << (bits - 1) : std::max({step.clip.high, -step.clip.low, 1});
  return {lower_levels(lowering, input, step, bits, faults).value,
          std::min(largest, symmetric_top(16))};
}

Value lower_in_range(Lowering& lowering, const Fixed& design, const RealConv& layer,
                     const Value& input, const Shape& output_shape) {
  const LevelRange range = lowering.placement().inputs.value();
  const auto [levels, top] = lower_words(lowering, design, input);
  const ResolvedWeights& weights =
      lowering.resolved().weights.emplace(weight_levels(lowering, design, layer.weights));

  IntConv step{layer.shape, weights.levels, top};
  if (is_resident(step.weights)) step.weight_top = weights.one;
  const i64 largest = largest_sum(step);
  step.wide = largest > std::numeric_limits<i32>::max();
  if (const auto bits = design.accumulator_bits) {
    const int tally = lowering.count_overflows();
    // A register that no input can fill needs no watching, which keeps the fast kernels.
    if (largest >= i64{1} << (*bits - 1)) {
      step.accumulator = {static_cast<i32>(*bits), design.overflow == Overflow::Wrap, tally};
    }
  }
  const bool packs = packs_spikes(lowering, input) && !step.wide && !step.accumulator;
  const Shape matrix{layer.shape.filters, layer.shape.fan_in()};
  const SpikeDense dense{matrix[1], matrix[0], weights.levels.reshaped(matrix)};
  Value sums{packs ? lower_spike_dense(lowering, dense, input) : lowering.emit(step, {levels.id}),
             output_shape};
  lowering.note(Products{layer.shape}, {levels.id}, sums.id);
  const i64 product_bits = levels.word.bits + weights.word.bits - 2;
  sums.word = Word::with_sign(design.accumulator_bits.value_or(
      Word::up_to(layer.shape.fan_in() << product_bits, true).bits));
  return lower_output(lowering, layer,
                      {"sums", sums, largest, static_cast<double>(range.top) * weights.one});
}

}  // namespace

Value lower_fixed(Lowering& lowering, const Fixed& design, const RealConv& layer,
                  const Value& input, const Shape& output_shape) {
  const Placement& placement = lowering.placement();
  auto [built, reals] = placement.channel_ranges.empty()
                            ? std::pair(layer, input)
                            : with_channel_ranges(lowering, layer, input);
  if (placement.fitted_weights) built.bias = placement.fitted_weights->bias;
  return lower_in_range(lowering, design, built, reals, output_shape);
}

}  // namespace bitspike::detail
