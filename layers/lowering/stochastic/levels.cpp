#include "bitspike/layers/lowering/stochastic/levels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/finite.hpp"
#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/layers/lowering/stochastic/generators.hpp"
#include "bitspike/layers/neurons/per_neuron.hpp"

namespace bitspike::detail {
namespace {

/// A value v has the level v * one + offset, held from `low` to `high` before the offset.
struct LevelBounds {
  i32 one, low, high, offset;
};

LevelBounds bounds_of(const Stochastic& design, const Generator& generator, const Levels& levels) {
  const i32 top = i32{1} << width_of(generator, design.length);
  // A counter multiplier holds an input in a word, which has no room for the top level.
  const bool is_word = is_counter(design.multiplier) && &levels == &design.input_levels;
  const i32 highest = levels.reaches_top && !is_word ? top : top - 1;
  const i32 lowest = is_word && design.multiplier == Multiplier::SignedCounter ? -top : -highest;
  const bool bipolar = design.coding == Coding::Bipolar;
  LevelBounds bounds{top, design.coding == Coding::SplitUnipolar ? lowest : 0, highest, 0};
  if (levels.scale == Levels::Scale::Given) {
    return {1, levels.is_signed ? bounds.low : bipolar ? top / 2 : 0, highest, 0};
  }
  if (bipolar) bounds = {top / 2, -top / 2, highest - top / 2, top / 2};
  if (!levels.is_signed) bounds.low = 0;
  if (levels.grid_bits) {
    const double largest = bounds.one * (1 - std::ldexp(1, -static_cast<int>(*levels.grid_bits)));
    const auto rounding = static_cast<i32>(levels.rounding);
    const i32 most = rounded_whole(largest, rounding);
    bounds.high = std::min(bounds.high, most);
    bounds.low = std::max(bounds.low, bipolar ? rounded_whole(-largest, rounding) : -most);
  }
  return bounds;
}

/// A level of an n-bit generator reaches 2^n.
Word level_word(const Stochastic& design, const Generator& generator) {
  return Word::up_to(i64{1} << width_of(generator, design.length),
                     design.coding == Coding::SplitUnipolar);
}

WeightRule weight_rule(const Stochastic& design) {
  const Levels& rule = design.weight_levels;
  const auto [one, low, high, offset] = bounds_of(design, design.weights, rule);
  return {one,
          low,
          high,
          offset,
          static_cast<i32>(rule.rounding),
          design.coding != Coding::Bipolar ? 1 : 0,
          rule.grid_bits ? i32{1} << *rule.grid_bits : 0};
}

/// Reals over the range, as multiples of 2^-bits.
int on_grid(Lowering& lowering, const Value& input, i64 bits) {
  const i64 elements = element_count(input.shape);
  const double unit = std::ldexp(1, -static_cast<int>(bits));
  const float factor =
      finite_real("the number of steps of the grid per unit of input",
                  levels_per_unit(i32{1} << bits, lowering.placement().inputs.value().range));
  const int multiples = lowering.emit(
      Quantise{elements, factor, {-(1 << 30), 1 << 30, lowering.watch()}}, {input.id});
  const Shape shape =
      input.layout == AxisOrder::channels_last ? input.shape : Shape{elements, 1, 1};
  const RealScale scale{std::vector(shape[0], static_cast<float>(unit)),
                        std::vector<float>(shape[0])};
  return lowering.emit(Rescale{make_window(shape, 1, {}), scale}, {multiples});
}

/// A stored level is its magnitude, and above that a sign bit if it has one.
Tensor<i32> with_stored_faults(const Tensor<i32>& levels, const Stochastic& design, int node) {
  const LevelBounds bounds = bounds_of(design, design.weights, design.weight_levels);
  const auto highest = static_cast<u32>(bounds.high + bounds.offset);
  const u32 sign = std::bit_ceil(highest + 1);
  const i64 bits = std::bit_width(highest) + (design.coding == Coding::SplitUnipolar ? 1 : 0);
  const Corrupt faults = make_corrupt(design.faults.value(), Use::stored_flips, node, levels.size(),
                                      std::max<i64>(bits, 1), true);
  std::vector<i32> read(levels.size());
  for (i64 i = 0; i < levels.size(); ++i) {
    if (i % 65536 == 0) Heartbeat::checkpoint();
    const u32 word = corrupted(faults, i, std::abs(levels[i]) | (levels[i] < 0 ? sign : 0));
    read[i] =
        static_cast<i32>(std::min(word & (sign - 1), highest)) * ((word & sign) != 0 ? -1 : 1);
  }
  return {levels.shape(), std::move(read)};
}

}  // namespace

Tensor<i32> checked_levels(const char* what, Lowering& lowering, const Stochastic& design,
                           const Tensor<float>& values, const std::vector<double>& scales) {
  const WeightRule bounds = weight_rule(design);
  const bool given = design.weight_levels.scale == Levels::Scale::Given;
  if (given) {
    require_each(what, values, text("whole levels from ", bounds.low, " to ", bounds.high),
                 [&](double each) {
                   return each == std::rint(each) && each >= bounds.low && each <= bounds.high;
                 });
  } else if (design.coding == Coding::Unipolar) {
    require_each(what, values, "at least 0 under unipolar coding",
                 [](double each) { return each >= 0; });
  }
  const auto [levels, beyond] = levels_of(values, scales, bounds);
  if (beyond > 0 && !given)
    lowering.warn(text(beyond, " of ", what, " are beyond what a stream holds, and were clipped"));
  return levels;
}

InputLevels lower_input_levels(Lowering& lowering, const Stochastic& design, const Value& input) {
  const Levels& rule = design.input_levels;
  const bool given = rule.scale == Levels::Scale::Given;
  if (design.coding == Coding::SplitUnipolar && rule.reaches_top && rule.is_signed &&
      !is_counter(design.multiplier) && !rounds_own_inputs(rule)) {
    return lower_levels(lowering, input, make_to_levels(lowering, input));
  }
  const LevelBounds bounds = bounds_of(design, design.inputs, rule);
  const int values = rule.grid_bits ? on_grid(lowering, input, *rule.grid_bits) : input.id;
  const Quantise usual = make_to_levels(lowering, input);
  const Quantise step{usual.elements,
                      given || rule.grid_bits ? static_cast<float>(bounds.one) : usual.scale,
                      {bounds.low, bounds.high, usual.clip.tally},
                      bounds.offset,
                      static_cast<i32>(rule.rounding),
                      design.coding != Coding::Bipolar};
  const Value levels{lowering.emit(step, {values}), input.shape,
                     lowering.placement().inputs.value().unit(),
                     input.non_negative || !rule.is_signed, level_word(design, design.inputs)};
  Probe probe = lowering.probe("levels", levels);
  if (design.coding == Coding::Bipolar) probe.scale.clear();
  lowering.offer(probe);
  return {levels, probe};
}

ResolvedWeights lower_weight_levels(Lowering& lowering, const Stochastic& design,
                                    const RealConv& layer) {
  const Levels& rule = design.weight_levels;
  const Placement& placement = lowering.placement();
  if (const auto* given = std::get_if<GivenStreams>(&design.weights)) {
    require_weight_shape(*given, design.coding, placement.weight_shape);
    return {{}, std::vector<float>(layer.shape.filters, 1)};
  }
  ResolvedWeights weights =
      resolve_weights(placement, layer.weights, weight_rule(design),
                      {depends_on_data(rule), is_by_channel(rule) || !depends_on_data(rule),
                       is_power_of_two(rule)});
  for (i64 filter = 0; placement.weight_grid && filter < layer.shape.filters; ++filter) {
    const i32 top = placement.weight_grid->levels[filter].top(rule.reaches_top);
    weights.scales[filter] = own_scale(placement, filter, top);
  }
  weights.word = level_word(design, design.weights);
  weights.one = i32{1} << width_of(design.weights, design.length);
  weights.zero = design.coding == Coding::Bipolar ? weights.one / 2 : 0;
  if (placement.is_open) {
    if (const auto bank = bank_by_sign(design, layer.shape, placement.node))
      weights.making.places_by_sign = bank->places;
    weights.making.range_to_power_of_two =
        placement.has_open_range && is_power_of_two(design.input_levels);
    return weights;
  }
  weights.levels = checked_levels("its weights", lowering, design,
                                  layer.weights.reshaped(placement.weight_shape),
                                  {weights.scales.begin(), weights.scales.end()})
                       .reshaped(layer.weights.shape());
  if (design.faults && design.faults->stored_weights) {
    weights.levels = with_stored_faults(weights.levels, design, placement.node);
  }
  return weights;
}

std::pair<RealConv, Value> with_channel_ranges(Lowering& lowering, RealConv layer, Value input) {
  const std::vector<float>& ranges = lowering.placement().channel_ranges;
  const double range = lowering.placement().inputs.value().range;
  const Convolution& shape = layer.shape;
  std::vector<float> gains(ranges.size()), weights(layer.weights.size());
  std::ranges::transform(ranges, gains.begin(), [&](float own) {
    return finite_real("the gain of a channel", range / own);
  });
  for (i64 i = 0; i < layer.weights.size(); ++i) {
    const i64 group = i / shape.fan_in() / shape.group_filters();
    const i64 channel = group * shape.group_channels() + i % shape.fan_in() / shape.taps();
    weights[i] = static_cast<float>(layer.weights[i] * (ranges[channel] / range));
  }
  layer.weights = {layer.weights.shape(), std::move(weights)};
  const Shape channels{shape.channels};
  Elementwise step =
      make_elementwise(Operator::multiply, {shape.input_pixels(), shape.channels}, channels);
  step.operands[1].constant = Tensor(channels, std::move(gains));
  input.id = lowering.emit(step, {input.id});
  return {layer, input};
}

}  // namespace bitspike::detail
