#include "bitspike/layers/quantised.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace bitspike::detail {
namespace {

/// The largest shift that keeps sum * multiplier + bias within 2^62.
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

float finite_float(const char* what, double value) {
  if (value > std::numeric_limits<float>::max()) fail(what, ", ", value, ", does not fit float32");
  return static_cast<float>(value);
}

template <class T>
Tensor<T> per_filter(const std::vector<T>& values) {
  return {{std::ssize(values)}, values};
}

}  // namespace

WeightLevels lower_weights(Lowering& lowering, const Tensor<float>& weights, i32 top) {
  const i64 fan_in = weights.size() / weights.shape()[0];
  std::vector<i32> levels(weights.size());
  std::vector<float> scales;
  for (i64 first = 0; first < weights.size(); first += fan_in) {
    float scale = 0;
    for (i64 i = first; i < first + fan_in; ++i) scale = std::max(scale, std::abs(weights[i]));
    scales.push_back(scale);
    if (scale == 0) continue;
    for (i64 i = first; i < first + fan_in; ++i) {
      levels[i] = static_cast<i32>(std::rint(double{weights[i]} / scale * top));
    }
  }
  lowering.resolved().values["weight_scale"] = per_filter(scales);
  return {{weights.shape(), std::move(levels)}, std::move(scales)};
}

InputLevels lower_levels(Lowering& lowering, const Value& input) {
  const LevelRange range = lowering.placement().inputs.value();
  const i64 elements = element_count(input.shape);
  ToLevels step{elements, {}, lowering.clip(range.top, elements)};
  lowering.resolved().values["input_range"] = double{range.range};
  if (input.number() == Number::real) {
    step.scale =
        finite_float("the number of levels per unit of input", range.top / double{range.range});
    lowering.resolved().values["input_factor"] = double{*step.scale};
  }
  const Value levels{lowering.emit(step, {input.id}), input.shape, range.unit(),
                     input.non_negative};
  const Probe probe = lowering.probe("levels", levels);
  lowering.offer(probe);
  return {levels, probe};
}

Value lower_output(Lowering& lowering, const RealConv& layer, const WeightLevels& weights,
                   const Sums& sums) {
  const bool wide = sums.largest > std::numeric_limits<i32>::max();
  Probe probe = lowering.probe(sums.signal, sums.value, wide ? 8 : 4);
  probe.element = wide ? Element::wide_count : Element::count;
  const double range = lowering.placement().inputs.value().range;
  for (const double scale : weights.scales)
    probe.scale.push_back(range * scale / static_cast<double>(sums.full));
  lowering.offer(probe);

  const Convolution& shape = layer.shape;
  Rescale step{make_window({shape.filters, shape.rows.outputs, shape.columns.outputs}, 1, {}), {}};
  step.wide = wide;
  auto& constants = lowering.resolved().values;
  if (const auto& next = lowering.placement().next_inputs) {
    const LevelScale scale = level_scale(probe.scale, layer.bias, *next, sums.largest);
    constants["multiplier"] = per_filter(scale.multiplier);
    constants["bias"] = per_filter(scale.bias);
    constants["shift"] = per_filter(scale.shift);
    step.scale = scale;
    return {lowering.emit(step, {sums.value.id}), sums.value.shape, next->unit()};
  }
  RealScale scale{{}, {layer.bias.begin(), layer.bias.end()}};
  for (const double unit : probe.scale) {
    scale.scale.push_back(finite_float("the value of one unit of the sum", unit));
  }
  constants["output_factor"] = per_filter(scale.scale);
  step.scale = scale;
  return {lowering.emit(step, {sums.value.id}), sums.value.shape};
}

}  // namespace bitspike::detail
