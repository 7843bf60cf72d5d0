#include "bitspike/layers/equations/held_formats.hpp"

#include <cmath>

#include "bitspike/layers/equations/scaled.hpp"
#include "bitspike/layers/equations/scales.hpp"

namespace bitspike::detail {
namespace {

constexpr int usual_variable_bits = 32;
/// Levels saturate above these, so that a wider input takes a pass of its own to count that.
constexpr int usual_input_bits = 30;
constexpr int widest_exponent = 96;
/// Of 32 bits: the room above a size, the room above a goal, and the bits below a detail.
constexpr int least_room = 4, usual_room = 9, most_room = 19, goal_room = 4, detail_bits = 20;
/// Of 32 bits: those below what a step adds, where no remainder gathers what is rounded away.
constexpr int step_bits = 12;
/// Of a size: how far short of its goal a variable may stall without a remainder, and at all.
constexpr double allowed_stall = 0x1p-14, refused_stall = 0x1p-4;
/// Of a detail: the largest unit.
constexpr double refused_unit = 0x1p-8;

int octave_of(double size) { return octave_above(std::clamp(size, 0x1p-200, 0x1p200)); }

[[noreturn]] void refuse_default(const std::string& name, const std::string& why) {
  fail("no default format serves '", name, "': ", why, ". State its bits and unit in formats");
}

/// The edges of an input add.
Sensitivity::ByName named_ranges(const Equations& equations, const Formula& formula,
                                 const std::vector<float>& ranges) {
  std::vector<std::string> names = equations.inputs;
  const std::size_t inputs = names.size();
  std::ranges::copy(ranged_variables(equations, formula), std::back_inserter(names));
  if (formula.output != formula.fires) names.emplace_back(output_name);
  if (ranges.size() != 1 && ranges.size() != inputs && ranges.size() != names.size()) {
    fail("it takes one range, or one for each of its inputs, or one for each of ", listed(names),
         ", but is given ", ranges.size());
  }
  Sensitivity::ByName named;
  for (std::size_t i = 0; i < std::max(inputs, ranges.size()); ++i)
    named[names[i]] += ranges[i % ranges.size()];
  return named;
}

class FormatChoice {
 public:
  FormatChoice(const Equations& equations, const Formula& formula, const NeuronFormat& design,
               const std::vector<float>& ranges)
      : equations_(equations),
        formula_(formula),
        has_stated_bits_(design.bits.has_value()),
        bits_(static_cast<int>(design.bits.value_or(usual_variable_bits))),
        sensitivity_(equations, formula),
        scales_(scales_of(equations, formula, sensitivity_,
                          named_ranges(equations, formula, ranges))) {}

  HeldFormats formats() && {
    for (const std::string& name : inputs_without_format(equations_, formula_)) {
      if (scales_.at(name).size > 0) continue;
      fail("its input '", name, "' has a range of 0, as calibration on zeros gives; calibrate on ",
           "typical samples, or give it a range or a format");
    }
    held_.by_name = equations_.formats;
    held_.output_unit = std::ldexp(1, exponent_for(scales_.at(output_name), usual_variable_bits));
    scales_.erase(output_name);
    for (const auto& [name, scale] : scales_) {
      exponents_[name] = equations_.formats.contains(name)
                             ? std::ilogb(equations_.formats.at(name).unit)
                             : exponent_for(scale, bits_);
    }
    for (const auto& [name, scale] : scales_) {
      if (!equations_.formats.contains(name)) hold(name, scale);
    }
    return std::move(held_);
  }

 private:
  /// An overflow is counted and a value that rounds to 0 is not, so the room above is limited.
  int exponent_for(const VariableScale& scale, int bits) const {
    if (scale.size == 0) return usual_exponent;
    const auto share = [&](int of_32) { return std::max(of_32 * bits / usual_variable_bits, 1); };
    const int size = octave_of(scale.size), filling = size - (bits - 1);
    const int room = std::clamp(octave_of(scale.goal) + share(goal_room) - size, share(usual_room),
                                share(most_room));
    int exponent = filling + room;
    if (scale.detail > 0)
      exponent = std::min(exponent, octave_of(scale.detail) - share(detail_bits));
    if (scale.step > 0 && has_stated_bits_)
      exponent = std::min(exponent, octave_of(scale.step) - share(step_bits));
    return std::max(exponent, filling + share(least_room));
  }

  void hold(const std::string& name, const VariableScale& scale) {
    if (std::abs(exponents_.at(name)) > widest_exponent)
      refuse_default(name, text("no unit suits values of ", scale.size));
    const double unit = std::ldexp(1, exponents_.at(name));
    const bool is_input = std::ranges::count(formula_.inputs, name) > 0;
    held_.by_name[name] = {is_input && !has_stated_bits_ ? usual_input_bits : bits_, unit};
    if (scale.size > 0) held_.sizes[name] = octave_of(scale.size);
    if (equations_.state.contains(name)) return resolve(name, scale, unit);
    if (!is_input && !has_stated_bits_) held_.unrounded.insert(name);
  }

  /// Gives a variable of the state a remainder if it is slow, and refuses a unit that is too
  /// coarse.
  void resolve(const std::string& name, const VariableScale& scale, double unit) {
    if (!has_stated_bits_ && scale.detail > 0 && unit > refused_unit * scale.detail) {
      refuse_default(name, text("values of ", scale.detail, " matter and it reaches ", scale.size,
                                ", which are too far apart for 32 bits"));
    }
    const double leak = sensitivity_.leak(name).least;
    const double size = scale.detail > 0 ? std::min(scale.size, scale.detail) : scale.size;
    const bool stalls = scale.is_estimate || unit > allowed_stall * size * leak;
    if (size == 0 || leak >= 0.5 || !stalls || sensitivity_.is_exact(name, exponents_)) return;
    if (!has_stated_bits_) held_.with_remainder.insert(name);
    const double step = has_stated_bits_ ? unit : std::ldexp(unit, -remainder_places);
    if (leak > 0 && leak < refused_unit && step / 2 / leak > refused_stall * scale.goal) {
      refuse_default(name, text("it moves by ", leak, " of itself in a step, so it would stall ",
                                step / 2 / leak, " short of its goal",
                                has_stated_bits_ ? text(" in ", bits_, " state_bits") : ""));
    }
  }

  const Equations& equations_;
  const Formula& formula_;
  bool has_stated_bits_;
  int bits_;
  Sensitivity sensitivity_;
  std::map<std::string, VariableScale> scales_;
  std::map<std::string, int> exponents_;
  HeldFormats held_;
};

}  // namespace

VariableFormat HeldFormats::of_remainder(const std::string& name) const {
  return {remainder_places + 1, std::ldexp(by_name.at(name).unit, -remainder_places)};
}

std::set<std::string> inputs_without_format(const Equations& equations, const Formula& formula) {
  const std::vector<bool> is_read = formula.read_terms();
  std::set<std::string> names;
  for (std::size_t i = 0; i < is_read.size(); ++i) {
    const Term& term = formula.terms[i];
    if (term.kind == op_input && is_read[i] && !equations.formats.contains(term.name))
      names.insert(term.name);
  }
  return names;
}

std::vector<std::string> ranged_variables(const Equations& equations, const Formula& formula) {
  std::vector<std::string> names;
  for (const auto& each : formula.variables) {
    if (!equations.formats.contains(each.first)) names.push_back(each.first);
  }
  return names;
}

bool chooses_formats(const Equations& equations, const Formula& formula) {
  return !inputs_without_format(equations, formula).empty() ||
         std::ranges::any_of(formula.terms, [&](const Term& term) {
           return Formula::is_held(term) && term.kind != op_input &&
                  !equations.formats.contains(term.name);
         });
}

HeldFormats held_formats(const Equations& equations, const Formula& formula,
                         const NeuronFormat& design, const std::vector<float>& ranges) {
  if (design.swing_bits || design.decay != Decay::Multiply) {
    fail(design.swing_bits ? "state_swing_bits" : "state_decay",
         " is for a LifLayer; give neurons that are equations a design without it, in layers");
  }
  if (!design.fraction_bits && chooses_formats(equations, formula))
    return FormatChoice(equations, formula, design, ranges).formats();
  const VariableFormat common{
      design.bits.value_or(usual_variable_bits),
      std::ldexp(1, -static_cast<int>(design.fraction_bits.value_or(-usual_exponent)))};
  HeldFormats held{equations.formats};
  for (const Term& term : formula.terms) {
    if (Formula::is_held(term)) held.by_name.emplace(term.name, common);
  }
  return held;
}

}  // namespace bitspike::detail
