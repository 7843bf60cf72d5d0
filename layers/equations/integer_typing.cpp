// A formula in the integers of a design.

#include <cmath>
#include <limits>
#include <set>

#include "bitspike/layers/equations/fixed_point.hpp"

namespace bitspike::detail {
namespace {

constexpr int largest_output_exponent = 96;

int finest_exponent(const HeldFormats& formats) {
  int finest = std::numeric_limits<int>::max();
  for (const auto& each : formats.by_name) finest = std::min(finest, std::ilogb(each.second.unit));
  return finest;
}

class IntegerTyping {
 public:
  IntegerTyping(const Equations& equations, const Formula& formula, const Shape& layer,
                const NeuronFormat& design, const HeldFormats& formats)
      : equations_(equations),
        formula_(formula),
        format_(design),
        formats_(formats),
        finest_(finest_exponent(formats)),
        list_(formula, layer, false),
        numbers_(list_, format_.rounding, finest_),
        constants_(formula.terms.size()),
        values_(formula.terms.size()) {
    for (std::size_t i = 0; i < formula.terms.size(); ++i) {
      if (formula.terms[i].is_constant)
        constants_[i] = folded(formula.terms[i], constants_, equations, std::ldexp(1, finest_));
    }
    auto slot = static_cast<i32>(equations.state.size());
    for (const std::string& name : formats.with_remainder) {
      const double half = std::ldexp(1, remainder_places);
      Scaled& rest =
          remainders_[name] = {std::ilogb(formats.of_remainder(name).unit), -half, half - 1};
      rest.value = list_.add({.op = op_variable, .count = slot++, .bits = rest.bits()});
      rest.origin = origin_of_variable(name);
    }
  }

  TypedFormula typed() && {
    for (std::size_t i = 0; i < formula_.terms.size(); ++i) {
      const Term& term = formula_.terms[i];
      if (term.is_constant) continue;
      numbers_.count_where(term.when == Operation::none
                               ? std::nullopt
                               : std::optional(numbers_.value_of(operand(term.when))));
      values_[i] = value_of(term);
    }
    numbers_.count_where({});
    std::map<std::string, int> variables;
    for (const auto& [name, term] : formula_.variables) {
      variables[name] = numbers_.value_of(
          numbers_.stored(operand(term), formats_.by_name.at(name), format_.overflow));
    }
    Scaled output = operand(formula_.output);
    output = output.bits() > 32 && formats_.output_unit
                 ? numbers_.stored(output, {32, *formats_.output_unit}, Overflow::Saturate)
                 : numbers_.narrowed(output, 32);
    if (std::abs(output.exponent) > largest_output_exponent)
      fail("its output would be in steps of 2^", output.exponent, ", which float32 cannot scale");
    const int value = numbers_.value_of(output);
    std::vector<int> remainders;
    remainders.reserve(remainders_.size());
    for (const auto& each : remainders_) remainders.push_back(numbers_.value_of(each.second));
    TypedFormula made = std::move(list_).finish(equations_, variables, value, remainders);
    made.output_unit = std::ldexp(1, output.exponent);
    made.warnings = {warnings_.begin(), warnings_.end()};
    return made;
  }

 private:
  Scaled operand(int term) const {
    return constants_[term] ? Scaled::term(constants_[term].value(), finest_)
                            : values_[term].value();
  }

  Scaled coefficient(const PerNeuron& values) {
    Scaled made = Scaled::factor(values);
    const std::optional<i64> bits = format_.coefficient_bits;
    if (bits) made = Scaled::constant(values, std::max(made.exponent, -static_cast<int>(*bits)));
    for (i64 i = 0; i < values.values().size(); ++i) {
      const Tensor<double>& levels = made.levels.value().values();
      const double given = values.values()[i],
                   held = std::ldexp(levels[i % levels.size()], made.exponent);
      const double error = std::abs(held - given);
      if (error <= (bits ? 0.1 : 0.001) * std::abs(given) || (!bits && error < 0x1p-24)) continue;
      if (!bits) {
        fail("the factors ", given, " and ", largest_magnitude(values),
             " of two neurons are too far apart for 32 bits; give them layers of their own");
      }
      warnings_.insert(
          text("with ", *bits, " coefficient_bits, the factor ", given, " becomes ", held));
      break;
    }
    return made;
  }

  Scaled factor(int term) {
    return constants_[term] ? coefficient(*constants_[term]) : operand(term);
  }

  Scaled source(const Term& term) {
    const auto drawn = [&](Scaled number) {
      number.value = list_.source(term, equations_, number.bits());
      return number;
    };
    if (term.kind == op_uniform) return drawn({-BS_UNIFORM_BITS, 0, (1 << BS_UNIFORM_BITS) - 1});
    if (term.kind == op_normal)
      return drawn({-BS_NORMAL_BITS, -(6 << BS_NORMAL_BITS), 6 << BS_NORMAL_BITS});
    const VariableFormat format = formats_.by_name.at(term.name);
    const int bits = term.kind == op_input ? 32 : static_cast<int>(format.bits);
    const double half = std::ldexp(0.5, bits);
    return stored(term.name, drawn({std::ilogb(format.unit), -half, half - 1}));
  }

  Scaled::Origin origin_of_variable(const std::string& name) const {
    Scaled::Origin origin = origin_of_unit(std::ilogb(formats_.by_name.at(name).unit));
    if (formats_.sizes.contains(name)) origin.size = formats_.sizes.at(name);
    return origin;
  }

  Scaled stored(const std::string& name, const Scaled& value) {
    const VariableFormat& format = formats_.by_name.at(name);
    Scaled held = numbers_.stored(value, format, format_.overflow);
    held.origin = origin_of_variable(name);
    // What `>>` leaves of it has a place in the remainder.
    if (remainders_.contains(name)) held.origin.value().finest -= remainder_places;
    return held;
  }

  Scaled assigned(const Term& term, Scaled value) {
    if (formats_.unrounded.contains(term.name)) return value;
    if (!remainders_.contains(term.name)) return stored(term.name, value);
    Scaled& remainder = remainders_.at(term.name);
    Scaled left = Scaled::exactly(0);
    if (!value.levels) {
      std::tie(value, left) = numbers_.divided(numbers_.aligned(op_add, value, remainder),
                                               std::ilogb(formats_.by_name.at(term.name).unit));
    }
    remainder =
        term.when == Operation::none ? left : numbers_.select(operand(term.when), left, remainder);
    return stored(term.name, value);
  }

  Scaled shift(const Term& term) {
    const Scaled a = operand(term.operands[0]);
    const PerNeuron by = shift_factor(term.kind, constants_[term.operands[1]].value());
    const auto [least, most] = std::ranges::minmax(by.values());
    if (most / least > 0x1p30) fail("the shifts of its neurons differ by more than 30 places");
    Scaled moved = numbers_.product(a, Scaled::constant(by, std::ilogb(least)));
    if (term.kind == term_shift_left) return moved;
    return numbers_.rounded(moved, a.origin ? a.origin->finest : finest_, Rounding::Floor);
  }

  Scaled value_of(const Term& term) {
    const auto [a, b, c] = term.operands;
    if (a == Operation::none) return source(term);
    if (term.kind == term_shift_left || term.kind == term_shift_right) return shift(term);
    if (term.kind == op_multiply) return numbers_.product(factor(a), factor(b));
    const Scaled first = operand(a);
    switch (term.kind) {
      case term_assign:
        return assigned(term, first);
      case op_divide:
        if (!constants_[b]) return numbers_.quotient(first, operand(b));
        return numbers_.product(
            first, coefficient(mapped(*constants_[b], [](double each) { return 1 / each; })));
      case term_floor_divide:
        return numbers_.whole_quotient(first, operand(b));
      case op_select:
        return numbers_.select(first, operand(b), operand(c));
      case op_negate:
        return numbers_.negative(first);
      case op_absolute:
        return numbers_.aligned(op_maximum, first, numbers_.negative(first));
      case op_floor:
        return numbers_.rounded(first, 0, Rounding::Floor);
      case op_exp:
        return numbers_.exp(first);
      case op_log:
        return numbers_.log(first);
      default:
        return numbers_.aligned(term.kind, first, operand(b));
    }
  }

  const Equations& equations_;
  const Formula& formula_;
  const NeuronFormat& format_;
  const HeldFormats& formats_;
  int finest_;
  OperationList list_;
  FixedPoint numbers_;
  std::vector<std::optional<PerNeuron>> constants_;
  std::vector<std::optional<Scaled>> values_;
  std::map<std::string, Scaled> remainders_;  ///< as the terms so far have left them
  std::set<std::string> warnings_;
};

}  // namespace

TypedFormula in_integers(const Equations& equations, const Formula& formula, const Shape& layer,
                         const NeuronFormat& design, const HeldFormats& formats) {
  return IntegerTyping(equations, formula, layer, design, formats).typed();
}

}  // namespace bitspike::detail
