#include "bitspike/layers/lowering/lowering.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "bitspike/core/steps/broadcast.hpp"

namespace bitspike::detail {
namespace {

std::vector<std::string> axis_names(const Shape& shape) {
  if (shape.size() == 1) return {"feature"};
  if (shape.size() == 3) return {"channel", "row", "column"};
  std::vector<std::string> names;
  for (std::size_t axis = 1; axis <= shape.size(); ++axis) names.push_back(text("axis", axis));
  return names;
}

i32 longest_refractory_of(const Neurons& step) {
  const auto longest = []<class Neuron>(const Tensor<Neuron>& neurons) {
    return std::ranges::max(neurons, {}, &Neuron::refractory).refractory;
  };
  return step.is_real() ? longest(std::get<Tensor<RealNeuron>>(step.parameters))
                        : longest(std::get<Tensor<IntNeuron>>(step.parameters));
}

int latest_tally(const Program& program, ClipSite::Tally which) {
  return ClipSite::tallies * (static_cast<int>(program.clip_sites.size()) - 1) + which;
}

}  // namespace

std::vector<Shape> shapes_of(const std::vector<Value>& values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (const Value& value : values) shapes.push_back(value.shape);
  return shapes;
}

bool Lowering::is_once(int value) const {
  return program_.cycles > 0 && (value == 0 || program_.instructions[value - 1].once);
}

int Lowering::emit(Step step, std::vector<int> operands) {
  const bool once = is_once(operands[0]) && !std::holds_alternative<StreamBits>(step);
  const int result = static_cast<int>(program_.instructions.size()) + 1;
  if (auto circuit = circuit_of(step)) note(*std::move(circuit), operands, result);
  program_.instructions.push_back({std::move(step), std::move(operands), 0, {}, once});
  return result;
}

int Lowering::note(Circuit circuit, std::vector<int> operands, int result) {
  resolved().parts.push_back({std::move(circuit), std::move(operands), result});
  return result;
}

int Lowering::emit_with_state(Step step, std::vector<int> operands,
                              const std::vector<StateArray>& arrays) {
  const int value = emit(std::move(step), std::move(operands));
  program_.instructions.back().state = value;
  for (const StateArray& array : arrays) {
    program_.state_sites.push_back({array, placement_.name, value});
  }
  return value;
}

int Lowering::emit_neurons(const Neurons& step, const Value& input) {
  const double half = std::ldexp(0.5, step.kind.bits);
  const Bounds levels = input.unit ? Bounds{-half, half - 1, true} : Bounds{};
  const Bounds currents = step.kind.current_wraps != 0 ? Bounds{-0x1p31, 0x1p31 - 1, true} : levels;
  const Bounds spikes = step.kind.max_spikes > 0 ? Bounds::counts(step.kind.max_spikes) : Bounds{};
  const Bounds wait = Bounds::counts(longest_refractory_of(step));
  const StateArray all[] = {
      {"voltage", input.shape, input.number(), true, Neurons::voltage, levels},
      {"current", input.shape, input.number(), true, Neurons::current, currents},
      {"output", input.shape, Number::real, true, Neurons::output, spikes},
      {"refractory", input.shape, Number::level, true, Neurons::wait, wait}};
  const std::vector<i64> bytes = state_bytes(step);
  std::vector<StateArray> arrays;
  std::ranges::copy_if(all, std::back_inserter(arrays),
                       [&](const StateArray& array) { return bytes[array.slot] > 0; });
  return emit_with_state(step, {input.id}, arrays);
}

StateArray& Lowering::state_array(const std::string& name) {
  return *std::find_if(program_.state_sites.rbegin(), program_.state_sites.rend(),
                       [&](const StateSite& site) { return site.name == name; });
}

int Lowering::emit_observer(Step step, std::vector<int> operands, int state) {
  const int value = emit(std::move(step), std::move(operands));
  program_.instructions.back().state = state;
  return value;
}

void Lowering::offer(Probe signal) {
  if (is_once(signal.value)) return;
  if (const auto& ranges = placement_.channel_ranges;
      !ranges.empty() && signal.scale.size() == 1 &&
      (signal.signal == "levels" || signal.signal == "streams" || signal.signal == "bits")) {
    const double share = signal.scale[0] / placement_.inputs.value().range;
    signal.scale.assign(ranges.begin(), ranges.end());
    for (double& scale : signal.scale) scale *= share;
  }
  resolved().signals[signal.signal] = signal.word;
  program_.signals.push_back(std::move(signal));
}

void Lowering::offer_for_range(const Value& value) {
  if (value.unit) return;
  program_.range_signals.push_back(
      {placement_.name, "range", value.id, Element::real, {element_count(value.shape)}, {}});
}

const Instruction* Lowering::maker_of(int value) const {
  const bool is_made = value > 0 && value <= std::ssize(program_.instructions);
  return is_made ? &program_.instructions[value - 1] : nullptr;
}

int Lowering::transposed(int id, i64 rows, i64 columns, i64 element_bytes) {
  return rows == 1 || columns == 1 ? id : emit(Transpose{rows, columns, element_bytes}, {id});
}

Value Lowering::in_layout(Value value, AxisOrder layout, i64 element_bytes) {
  if (std::exchange(value.layout, layout) == layout) return value;
  if (value.streams) element_bytes = value.element_bytes();
  const i64 channels = value.shape[0], pixels = element_count(value.shape) / channels;
  value.id = layout == AxisOrder::row_major ? transposed(value.id, pixels, channels, element_bytes)
                                            : transposed(value.id, channels, pixels, element_bytes);
  return value;
}

ResolvedInputs& Lowering::resolve_inputs() {
  const LevelRange& levels = placement_.inputs.value();
  resolved().inputs = {levels.range,
                       levels.top,
                       {},
                       placement_.spikes.has_value(),
                       placement_.channel_ranges,
                       placement_.input_grid};
  return *resolved().inputs;
}

Clip Lowering::clip(i32 top, i64 inputs) {
  program_.clip_sites.push_back({placement_.name, inputs});
  return {-top, top, latest_tally(program_, ClipSite::clipped)};
}

int Lowering::count_overflows() {
  program_.clip_sites.back().counts_overflows = true;
  return latest_tally(program_, ClipSite::overflowed);
}

void Lowering::emit_for_tally(Step step, int operand) {
  emit(std::move(step), {operand});
  program_.instructions.back().only_counts = true;
}

void Lowering::count_beyond(const Value& levels, i32 top) {
  emit_for_tally(Quantise{element_count(levels.shape), {}, clip(top, 0)}, levels.id);
  program_.clip_sites.back().clips_are_overflows = true;
}

Probe Lowering::probe_of_streams(const std::string& signal, const Value& value) {
  const auto [wires, length] = value.streams.value();
  const int bits = emit(CountStreams{element_count(value.shape), length, wires, true},
                        {in_layout(value, AxisOrder::row_major).id});
  Probe probe{placement_.name,
              signal,
              bits,
              Element::level,
              with_leading_axis(length, value.shape),
              axis_names(value.shape),
              {value.unit.value()},
              {},
              value.word};
  probe.axes.insert(probe.axes.begin(), "cycle");
  return probe;
}

Probe Lowering::probe(const std::string& signal, const Value& value, i64 element_bytes) {
  const AxisOrder layout = program_.keeps_layouts ? value.layout : AxisOrder::row_major;
  if (value.streams) return probe_of_streams(signal, value);
  Probe probe{placement_.name, signal,      in_layout(value, layout, element_bytes).id,
              Element::real,   value.shape, axis_names(value.shape)};
  probe.word = value.word;
  if (value.unit) {
    probe.element = Element::level;
    probe.scale = {*value.unit};
  }
  return probe;
}

Value added(Lowering& lowering, Value sum, const Value& edge) {
  const Operator add = sum.unit ? Operator::add_levels : Operator::add;
  sum.id = lowering.emit(make_elementwise(add, sum.shape, sum.shape), {sum.id, edge.id});
  sum.non_negative = sum.non_negative && edge.non_negative;
  return sum;
}

}  // namespace bitspike::detail
