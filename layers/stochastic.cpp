#include <limits>

#include "bitspike/layers/quantised.hpp"

namespace bitspike::detail {
namespace {

void offer_streams(Lowering& lowering, Probe levels, const Source& source, double unit) {
  levels.signal = "streams";
  levels.value = lowering.emit(Encode{element_count(levels.shape), source, 2}, {levels.value});
  levels.element = Element::word;
  levels.shape = with_trailing_axis(with_leading_axis(2, levels.shape), source.words());
  levels.axes.insert(levels.axes.begin(), "rail");
  levels.axes.emplace_back("cycle_word");
  levels.scale = {unit};
  lowering.offer(levels);
}

}  // namespace

Value lower_stochastic(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                       const Value& input, const Shape& output_shape) {
  const Placement& placement = lowering.placement();
  const i64 largest = layer.shape.fan_in() * design.length;
  if (largest > std::numeric_limits<i32>::max()) {
    fail(layer.shape.fan_in(), " inputs to a neuron at length ", design.length,
         " are past the limit of 2^31 - 1 bits in one sum");
  }
  const Source input_source =
      make_source(design.inputs, design.length, Use::inputs, placement.node);
  const Source weight_source =
      make_source(design.weights, design.length, Use::weights, placement.node);
  const double unit = placement.inputs.value().range / static_cast<double>(design.length);
  const auto [levels, probe] = lower_levels(lowering, input);
  offer_streams(lowering, probe, input_source, unit);

  const WeightLevels weights = lower_weights(lowering, layer.weights, weight_source.top());
  const StochasticConv step{layer.shape,   weights.levels,       input_source,
                            weight_source, !levels.non_negative, placement.shortcuts};
  const Value counts{lowering.emit(step, {levels.id}), output_shape};
  return lower_output(lowering, layer, weights, {"counts", counts, largest, design.length});
}

}  // namespace bitspike::detail
