#include "bitspike/layers/lowering/matmul.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/finite.hpp"
#include "bitspike/layers/design/default_generators.hpp"

namespace bitspike::detail {
namespace {

/// Null if a product can have it.
const char* misfit_of_product(const Arithmetic& arithmetic, bool has_neurons) {
  const Levels& levels = input_levels_of(arithmetic);
  if (!depends_on_data(levels) || levels.grid_bits)
    return "scales its operands by their ranges, and has no grid";
  if (const auto* fixed = std::get_if<Fixed>(&arithmetic)) {
    if (fixed->chip) return "cannot run on a chip";
    return fixed->faults ? "has no faults" : nullptr;
  }
  const auto* design = std::get_if<Stochastic>(&arithmetic);
  if (design == nullptr) return nullptr;
  if (has_neurons) return "takes whole streams, which a network with neurons has no time for";
  if (design->faults) return "has no faults";
  if (is_fused(with_generators(*design)) && !design->gate) return nullptr;
  return "is split-unipolar with AND and exact counting, with generators that restart and are "
         "shared as by default, and levels that are loaded at once";
}

/// Both operands are activations, so the rule for inputs holds for each.
WordLevels operand_levels(const Placement& placement, int operand) {
  const Levels& rule = input_levels_of(placement.arithmetic);
  if (const auto* fixed = std::get_if<Fixed>(&placement.arithmetic)) {
    const std::optional<Grid>& grid = placement.operand_grids[operand];
    if (!grid) return word_levels(rule, fixed->activation_bits.value_or(fixed->bits));
    return {grid->levels.top(true), rule.is_signed ? static_cast<i32>(grid->levels.low) : 0,
            static_cast<i32>(grid->levels.high)};
  }
  const auto& design = std::get<Stochastic>(placement.arithmetic);
  const i32 one = i32{1} << width_of(operand == 0 ? design.inputs : design.weights, design.length);
  const i32 high = rule.reaches_top ? one : one - 1;
  return {one, rule.is_signed ? -high : 0, high};
}

i32 largest_of(const WordLevels& word) { return std::max({word.high, -word.low, 1}); }

int lower_operand(Lowering& lowering, Value value, int operand) {
  const Placement& placement = lowering.placement();
  const LevelRange range = placement.operand_inputs[operand];
  const WordLevels word = operand_levels(placement, operand);
  const std::optional<Grid>& grid = placement.operand_grids[operand];
  const Levels::Rounding rounding = input_levels_of(placement.arithmetic).rounding;
  const i64 elements = element_count(value.shape);
  const Quantise step{elements,
                      finite_real("the number of levels per unit of an operand",
                                  levels_per_unit(range.top, range.range)),
                      {word.low, word.high, lowering.clip(word.high, elements).tally},
                      0,
                      static_cast<i32>(rounding),
                      rounding != Levels().rounding};
  lowering.resolved().operands.push_back({range.range, range.top, step.scale, false, {}, grid});
  value.id = lowering.emit(step, {value.id});
  value.unit = range.unit();
  value.word = grid && std::holds_alternative<Fixed>(placement.arithmetic)
                   ? Word::with_sign(grid->levels.signed_bits())
                   : Word::up_to(word.high, true);
  lowering.offer(lowering.probe(operand == 0 ? "levels" : "second_levels", value));
  return value.id;
}

/// The integer sums of a product.
struct ProductSums {
  const char* signal;
  Word word;
  double full;  ///< the sum that the two ranges give
  bool wide = false;
};

ProductSums multiply_as(Lowering& lowering, const Fixed& design, MatMul& step) {
  const WordLevels first = operand_levels(lowering.placement(), 0);
  const WordLevels second = operand_levels(lowering.placement(), 1);
  const i64 largest = step.depth * largest_of(first) * largest_of(second);
  const i32 top = std::max(largest_of(first), largest_of(second));
  MatMul::OfLevels of{top, step.depth * top * top > std::numeric_limits<i32>::max()};
  if (const auto bits = design.accumulator_bits) {
    const int tally = lowering.count_overflows();
    if (largest >= i64{1} << (*bits - 1))
      of.accumulator = {static_cast<i32>(*bits), design.overflow == Overflow::Wrap, tally};
  }
  step.of = of;
  return {"sums",
          Word::with_sign(design.accumulator_bits.value_or(Word::up_to(largest, true).bits)),
          static_cast<double>(first.one) * second.one, of.wide};
}

ProductSums multiply_as(Lowering& lowering, const Stochastic& design, MatMul& step) {
  const Placement& placement = lowering.placement();
  const i64 largest = step.depth * design.length;
  if (largest > std::numeric_limits<i32>::max()) {
    fail("a depth of ", step.depth, " at length ", design.length,
         " is past the limit of 2^31 - 1 bits in one sum");
  }
  if (const auto warning = correlation_warning(design)) lowering.warn(*warning);
  lowering.offer_prefixes({"it is a product of two computed values"});
  step.of =
      MatMul::OfStreams{make_source(design.inputs, design.length, Use::inputs, placement.node),
                        make_source(design.weights, design.length, Use::weights, placement.node),
                        placement.shortcuts};
  return {"counts", Word::up_to(largest, true), static_cast<double>(design.length)};
}

}  // namespace

void require_product_design(const Arithmetic& arithmetic, bool has_neurons) {
  if (const char* misfit = misfit_of_product(arithmetic, has_neurons)) {
    fail("a product of two computed values ", misfit,
         "; give it a design of its own in layers, such as Fixed(8) or Float()");
  }
}

void place_operands(const std::vector<double>& ranges, Placement& placement) {
  placement.operand_inputs.clear();
  const Levels& rule = input_levels_of(placement.arithmetic);
  const bool reaches_top = rule.reaches_top || std::holds_alternative<Fixed>(placement.arithmetic);
  for (const int operand : {0, 1}) {
    const std::optional<Grid>& grid = placement.operand_grids[operand];
    const float range = grid ? finite_real("the range of an operand",
                                           grid->units[0] * grid->levels.top(reaches_top))
                             : scale_for(rule, static_cast<float>(ranges[operand]));
    placement.operand_inputs.push_back({range, operand_levels(placement, operand).one});
  }
}

Value lower_matmul(Lowering& lowering, const std::vector<Value>& operands, const Shape& output) {
  const Placement& placement = lowering.placement();
  const i64 rows = output.end()[-2], columns = output.back(),
            lines = element_count(output) / columns;
  MatMul step{lines / rows, rows, operands[0].shape.back(), columns};
  Value result{.shape = output, .layout = AxisOrder::row_major};
  if (std::holds_alternative<Float>(placement.arithmetic)) {
    for (const Value& operand : operands) lowering.offer_for_range(operand);
    result.id = lowering.emit(step, {operands[0].id, operands[1].id});
    return result;
  }
  const std::vector<int> levels{lower_operand(lowering, operands[0], 0),
                                lower_operand(lowering, operands[1], 1)};
  const auto* fixed = std::get_if<Fixed>(&placement.arithmetic);
  const ProductSums sums =
      fixed != nullptr ? multiply_as(lowering, *fixed, step)
                       : multiply_as(lowering, std::get<Stochastic>(placement.arithmetic), step);
  const double unit =
      unit_of_sum(placement.operand_inputs[0].range, placement.operand_inputs[1].range, sums.full);
  result.id = lowering.emit(step, levels);
  Probe probe = lowering.probe(sums.signal, result);
  probe.element = sums.wide ? Element::wide_count : Element::count;
  probe.scale = lowering.resolved().sum_units = {unit};
  probe.word = sums.word;
  lowering.offer(probe);

  Rescale scaling{
      make_window({columns, 1, lines}, 1, {}),
      RealScale{std::vector(columns, finite_real("the value of one unit of the sum", unit)),
                std::vector<float>(columns)}};
  scaling.wide = sums.wide;
  result.id = lowering.emit(scaling, {result.id});
  return result;
}

}  // namespace bitspike::detail
