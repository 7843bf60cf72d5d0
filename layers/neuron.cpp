#include "bitspike/layers/neuron.hpp"

#include <cmath>
#include <limits>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/layers/equations/typing.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// The sum of the edges of each input.
std::vector<int> named_sums(Lowering& lowering, const Equations& equations, const Formula& formula,
                            const std::vector<Value>& edges) {
  std::vector<int> sums;
  for (const std::string& name : formula.inputs) {
    std::optional<Value> sum;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      if (equations.inputs[i] != name) continue;
      const bool is_first = !sum;
      sum = is_first ? edges[i] : added(lowering, *sum, edges[i]);
      if (!is_first && sum->unit) lowering.count_beyond(*sum, std::numeric_limits<i32>::max() - 1);
    }
    sums.push_back(sum.value().id);
  }
  return sums;
}

StateArray variable_array(const std::string& name, const PerNeuron& first, const Shape& shape,
                          int slot, const std::optional<VariableFormat>& format) {
  StateArray array{name, shape, format ? Number::level : Number::real, true, slot};
  PerNeuron held = first;
  if (format) {
    const double half = std::ldexp(0.5, static_cast<int>(format->bits));
    const auto level = [&](double each) { return std::rint(each / format->unit); };
    require_each(text("the first value of '", name, "'").c_str(), first,
                 text("within ", half * format->unit, " of zero, to fit ", format->bits,
                      " bits in steps of ", format->unit),
                 [&](double each) { return level(each) >= -half && level(each) < half; });
    held = mapped(first, level);
    array.bounds = {-half, half - 1, true};
    array.unit = array.raw_unit = format->unit;
  }
  if (largest_magnitude(held) > 0) array.initial = each_value(held, shape);
  return array;
}

void warn_of_idle_arguments(Lowering& lowering, const Equations& equations,
                            const Formula& formula) {
  const std::vector<bool> is_read = formula.read_terms();
  std::vector<std::string> idle;
  for (std::size_t i = 0; i < is_read.size(); ++i) {
    const Term& term = formula.terms[i];
    // Every layer needs an edge, even one that only drives itself.
    const bool is_given =
        term.kind == term_parameter || (term.kind == op_input && formula.inputs.size() > 1);
    if (is_given && !is_read[i]) idle.push_back(text("'", term.name, "'"));
    if (term.kind == term_assign && !is_read[i] && !formula.variables.contains(term.name))
      idle.push_back(text("what a branch or the reset assigns to '", term.name, "'"));
  }
  if (equations.seed != 0 && !formula.has(op_uniform) && !formula.has(op_normal))
    idle.emplace_back("a seed");
  if (!idle.empty()) lowering.warn(text("its equations have no use for ", listed(idle)));
}

}  // namespace

NeuronLayer::NeuronLayer(const Equations& equations)
    : equations_(validated(equations)), formula_(std::make_shared<Formula>(parsed(equations_))) {}

NeuronLayer NeuronLayer::from(const Fields& fields) { return NeuronLayer(equations_from(fields)); }

Fields NeuronLayer::derived() const { return to_fields(*formula_); }

Shape NeuronLayer::output_shape(const Shape& input) const {
  for (const auto* named : {&equations_.state, &equations_.parameters}) {
    for (const auto& [name, values] : *named) require_fit(name, values, input);
  }
  return input;
}

Shape NeuronLayer::joined_shape(const std::vector<Shape>& operands) const {
  if (operands.size() != equations_.inputs.size()) {
    fail("it takes an edge for each of its inputs ", listed(equations_.inputs),
         ", in that order, but has ", operands.size());
  }
  for (std::size_t i = 1; i < operands.size(); ++i) {
    if (operands[i] == operands[0]) continue;
    fail("its input ", equations_.inputs[0], " has shape ", shape_text(operands[0]), " and ",
         equations_.inputs[i], " has ", shape_text(operands[i]));
  }
  return output_shape(operands[0]);
}

bool NeuronLayer::needs_range(const NeuronFormat& format) const {
  return !format.fraction_bits && chooses_formats(equations_, *formula_);
}

void NeuronLayer::place(std::optional<float> range, Placement& placement) const {
  const NeuronFormat* given = neuron_format(placement.arithmetic);
  if (given == nullptr) return;
  placement.neuron_format = *given;
  if (range && placement.variable_ranges.empty()) placement.variable_ranges = {*range};
  const HeldFormats formats =
      held_formats(equations_, *formula_, *given, placement.variable_ranges);
  for (const std::string& name : equations_.inputs) {
    const VariableFormat format = formats.by_name.at(name);
    placement.inputs = {static_cast<float>(format.unit), 1};
    if (has_operands()) placement.operand_inputs.push_back(*placement.inputs);
    // A narrower input overflows by itself before its levels saturate.
    if (format.bits > 30) placement.overflowing_input = std::numeric_limits<double>::infinity();
  }
}

std::optional<Counts> NeuronLayer::counts(const std::optional<Counts>& /*input*/,
                                          const Shape& /*shape*/) const {
  return formula_->fires == formula_->output ? std::optional(Counts{1}) : std::nullopt;
}

Value NeuronLayer::join(Lowering& lowering, const std::vector<Value>& operands) const {
  const Placement& placement = lowering.placement();
  const Shape& shape = operands[0].shape;
  const std::optional<NeuronFormat>& format = placement.neuron_format;
  const HeldFormats formats =
      format ? held_formats(equations_, *formula_, *format, placement.variable_ranges)
             : HeldFormats{};
  const auto held_as = [&](const std::string& name) {
    return format ? std::optional(formats.by_name.at(name)) : std::nullopt;
  };
  warn_of_idle_arguments(lowering, equations_, *formula_);
  TypedFormula typed = format ? in_integers(equations_, *formula_, shape, *format, formats)
                              : in_reals(equations_, *formula_, shape);
  for (const std::string& warning : typed.warnings) lowering.warn(warning);
  typed.step.seed = static_cast<u32>(equations_.seed);
  typed.step.site = site_of(Use::noise, placement.node);
  const std::vector<int> inputs = named_sums(lowering, equations_, *formula_, operands);
  // In the order in which `held_formats` takes their ranges.
  const auto offer_for_range = [&](int id) {
    if (!format) lowering.offer_for_range({id, shape});
  };
  for (const Value& operand : operands) offer_for_range(operand.id);

  const bool fires = counts({}, {}).has_value();
  Neurons step{{}, typed.step};
  step.kind.max_spikes = fires ? 1 : 0;
  step.keeps_output = placement.feeds_back;
  step.unit = static_cast<float>(typed.output_unit);
  if (format) {
    lowering.resolved().registers = format;
    lowering.resolved().variables = formats.by_name;
    lowering.resolved().variable_ranges = placement.variable_ranges;
    lowering.watch();
    step.tally = lowering.count_overflows();
  }
  std::vector<StateArray> arrays;
  for (const auto& [name, first] : equations_.state) {
    const int slot = Neurons::slots + static_cast<int>(arrays.size());
    arrays.push_back(variable_array(name, first, shape, slot, held_as(name)));
    arrays.back().hides_nan = !format && fires;
  }
  for (const std::string& variable : formats.with_remainder) {
    const std::string name = variable + remainder_suffix;
    const int slot = Neurons::slots + static_cast<int>(arrays.size());
    arrays.push_back(variable_array(name, 0, shape, slot, formats.of_remainder(variable)));
    lowering.resolved().variables[name] = formats.of_remainder(variable);
  }
  // A step needs some state to know its sequences by.
  step.keeps_output = step.keeps_output || arrays.empty();
  if (step.keeps_output)
    arrays.push_back({"output", shape, Number::real, true, Neurons::output,
                      fires ? Bounds::counts(1) : Bounds{}});
  const int output = lowering.emit_with_state(step, inputs, arrays);

  step.signal = Neurons::Signal::shown;
  step.tally.reset();
  for (int shown = 0; const auto& [name, term] : formula_->variables) {
    std::get<Expressions>(step.parameters).shown = shown++;
    Value value{lowering.emit_observer(step, inputs, output), shape};
    if (const auto own = held_as(name)) {
      value.unit = own->unit;
      value.word = Word::with_sign(own->bits);
    }
    lowering.offer(lowering.probe(name, value));
    if (!equations_.formats.contains(name)) offer_for_range(value.id);
  }
  if (!fires) offer_for_range(output);
  for (const StateArray& array : arrays) {
    if (format && array.initial)
      lowering.resolved().first_values.emplace(array.name, *array.initial);
  }
  return {output, shape, {}, fires};
}

}  // namespace bitspike
