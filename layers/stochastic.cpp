#include "bitspike/layers/stochastic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace bitspike::detail {
namespace {

struct WeightLevels {
  Tensor<i32> levels;
  std::vector<float> scales;  ///< each filter's largest magnitude
};

WeightLevels weight_levels(const Tensor<float>& weights, i32 top) {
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
  return {{weights.shape(), std::move(levels)}, std::move(scales)};
}

/// The largest shift that keeps sum * multiplier + bias within 2^62.
LevelScale level_scale(const std::vector<double>& count_units, const Tensor<float>& bias,
                       const LevelRange& next) {
  LevelScale scale;
  for (i64 filter = 0; filter < bias.size(); ++filter) {
    const auto scaled = [&](double value, int shift) {
      return std::rint(std::ldexp(value / next.unit(), shift));
    };
    int shift = 62;
    while (scaled(count_units[filter], shift) >= 0x1p30 ||
           std::abs(scaled(bias[filter], shift)) > 0x1p61) {
      if (--shift < 0) {
        fail("the next layer's input range, ", next.range, ", is too small for output ", filter,
             ", where one count stands for ", count_units[filter], " and the bias is ",
             bias[filter]);
      }
    }
    scale.multiplier.push_back(static_cast<i32>(scaled(count_units[filter], shift)));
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

Value lower_levels(Lowering& lowering, const Source& source, const Value& input) {
  const LevelRange range = lowering.placement().inputs.value();
  const i64 elements = element_count(input.shape);
  ToLevels step{elements, {}, lowering.clip(range.top, elements)};
  lowering.resolved().values["input_range"] = double{range.range};
  if (input.number() == Number::real) {
    step.scale =
        finite_float("the number of levels per unit of input", range.top / double{range.range});
    lowering.resolved().values["input_factor"] = double{*step.scale};
  }
  Value levels{lowering.emit(step, {input.id}), input.shape, range.unit(), input.non_negative};

  Probe probe = lowering.probe("levels", levels);
  lowering.offer(probe);
  probe.signal = "streams";
  probe.value = lowering.emit(Encode{elements, source, 2}, {probe.value});
  probe.element = Element::word;
  probe.shape = with_trailing_axis(with_leading_axis(2, probe.shape), source.words());
  probe.axes.insert(probe.axes.begin() + 1, "rail");
  probe.axes.emplace_back("cycle_word");
  probe.scale = {double{range.range} / static_cast<double>(source.length)};
  lowering.offer(probe);
  return levels;
}

Value lower_rescale(Lowering& lowering, const RealConv& layer, const Value& counts,
                    const std::vector<double>& count_units) {
  const Convolution& shape = layer.shape;
  const Window whole =
      make_window({shape.filters, shape.rows.outputs, shape.columns.outputs}, 1, {});
  auto& constants = lowering.resolved().values;
  if (const auto& next = lowering.placement().next_inputs) {
    const LevelScale scale = level_scale(count_units, layer.bias, *next);
    constants["multiplier"] = per_filter(scale.multiplier);
    constants["bias"] = per_filter(scale.bias);
    constants["shift"] = per_filter(scale.shift);
    return {lowering.emit(Rescale{whole, scale}, {counts.id}), counts.shape, next->unit()};
  }
  RealScale scale{{}, {layer.bias.begin(), layer.bias.end()}};
  for (const double unit : count_units) {
    scale.scale.push_back(finite_float("the value of one count", unit));
  }
  constants["output_factor"] = per_filter(scale.scale);
  return {lowering.emit(Rescale{whole, scale}, {counts.id}), counts.shape};
}

}  // namespace

Value lower_stochastic(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                       const Value& input, const Shape& output_shape) {
  const Placement& placement = lowering.placement();
  if (layer.shape.fan_in() * design.length > std::numeric_limits<i32>::max()) {
    fail(layer.shape.fan_in(), " inputs to a neuron at length ", design.length,
         " are past the limit of 2^31 - 1 bits in one sum");
  }
  const Source inputs = make_source(design.inputs, design.length, Use::inputs, placement.node);
  const Source weights = make_source(design.weights, design.length, Use::weights, placement.node);
  const Value levels = lower_levels(lowering, inputs, input);

  const WeightLevels quantised = weight_levels(layer.weights, weights.top());
  lowering.resolved().values["weight_scale"] = per_filter(quantised.scales);
  const Value counts{lowering.emit(StochasticConv{layer.shape, quantised.levels, inputs, weights,
                                                  !levels.non_negative, placement.shortcuts},
                                   {levels.id}),
                     output_shape};
  Probe probe = lowering.probe("counts", counts);
  probe.element = Element::count;
  for (const double scale : quantised.scales) {
    probe.scale.push_back(placement.inputs->range * scale / static_cast<double>(design.length));
  }
  lowering.offer(probe);
  return lower_rescale(lowering, layer, counts, probe.scale);
}

}  // namespace bitspike::detail
