#include "bitspike/layers/lowering/streaming.hpp"

#include <limits>

#include "bitspike/layers/lowering/quantised.hpp"
#include "bitspike/layers/neurons/integer_neurons.hpp"
#include "bitspike/layers/pool.hpp"

namespace bitspike::detail {
namespace {

constexpr i32 no_floor = std::numeric_limits<i32>::min();

bool is_summing_pool(const Layer& layer) {
  return layer.effect() == Effect::adds && layer.role() == Role::follows_input;
}

/// Sends a bit on, and subtracts the threshold, in each cycle in which it holds that much.
Value counter_adder(Lowering& lowering, const Value& levels, bool one_sided) {
  const Placement& placement = lowering.placement();
  const NeuronFormat format = counter_adder_format(std::get<Stochastic>(placement.arithmetic));
  NeuronKind kind{};
  apply(format, kind);
  kind.max_spikes = kind.fires_at_threshold = 1;
  kind.reset = BS_RESET_SUBTRACT;
  kind.two_sided = one_sided ? 0 : 1;
  IntNeuron adder{};
  adder.gain = i32{1} << kind.shift;
  adder.threshold = threshold_level(format);
  // Behind a ReLU it sinks for as long as its sum is negative, which is no overflow.
  adder.v_floor = one_sided ? -(i32{1} << (format.bits.value() - 2)) : no_floor;
  const Shape flat{element_count(levels.shape)};
  Neurons step{kind, Tensor(flat, std::vector(flat[0], adder))};
  step.form = SpikeForm::level;
  lowering.watch();
  step.tally = lowering.count_overflows();
  lowering.resolved().registers = format;
  // Nobody sees its state, which so needs no turning into the order of an image's axes.
  return {lowering.emit_neurons(step, {levels.id, flat, levels.unit}), levels.shape,
          double{placement.next_inputs.value().range}, one_sided};
}

Value summing_pool(Lowering& lowering, const Layer& pool, const Value& input) {
  const auto whole = pool.counts(Counts{1}, input.shape);
  if (!whole) fail("it cannot stream, since its windows divide by different numbers");
  lowering.resolve_inputs().range = input.unit.value();
  const Value sums = SumPoolLayer::from(pool.fields()).lower(lowering, input);
  const Shape channels{sums.shape[0]};
  return lower_scaling(lowering, sums, whole->top,
                       std::vector(channels[0], *input.unit / static_cast<double>(whole->divisor)),
                       {channels, std::vector<float>(channels[0])});
}

/// Passes a bit on whenever the largest count in the window changes.
Value running_maximum(Lowering& lowering, const Layer& pool, const Value& input) {
  const RunningMaximum step{MaxPoolLayer::from(pool.fields()).window(input.shape),
                            input.non_negative ? 1 : 2};
  const int changes =
      lowering.emit_with_state(step, {lowering.emit(PackRails{step.input_rails()}, {input.id})},
                               {{"counts", {element_count(input.shape)}, Number::level}});
  return {lowering.emit(UnpackRails{step.made_rails()}, {changes}), pool.output_shape(input.shape),
          input.unit, input.non_negative};
}

}  // namespace

bool adds_streams(const Layer& layer) {
  return layer.role() == Role::weighted || is_summing_pool(layer);
}

bool streams_by_steps(const Layer& layer, Stage stage) {
  if (stage == Stage::streams) return layer.role() != Role::real;
  return layer.effect() == Effect::moves || layer.effect() == Effect::adds;
}

NeuronFormat counter_adder_format(const Stochastic& design) {
  // A bipolar count swings by its fan-in, so its counter-adders get so many more bits.
  constexpr i64 bipolar_headroom = 12;
  NeuronFormat format = chosen_format(design.length, design.state);
  if (design.state.bits || design.coding != Coding::Bipolar) return format;
  const i64 bits = format.bits.value();
  if (!format.fraction_bits) format.swing_bits = format.swing_bits.value_or(bits / 2);
  format.bits = std::max(bits, std::min<i64>(bits + bipolar_headroom, 30));
  return format;
}

Value lower_streaming(Lowering& lowering, const Layer& layer, const Value& input) {
  const bool rectified = lowering.placement().rectified;
  if (is_summing_pool(layer)) {
    return counter_adder(lowering, summing_pool(lowering, layer, input),
                         rectified || input.non_negative);
  }
  if (layer.effect() == Effect::picks) return running_maximum(lowering, layer, input);
  // The counter-adder before it sends no negative bits.
  if (layer.effect() == Effect::rectifies) return input;
  const Value output = layer.lower(lowering, input);
  const bool adds = layer.role() == Role::weighted && lowering.placement().next_inputs;
  return adds ? counter_adder(lowering, output, rectified) : output;
}

}  // namespace bitspike::detail
