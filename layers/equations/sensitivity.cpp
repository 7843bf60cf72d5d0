#include "bitspike/layers/equations/sensitivity.hpp"

#include <cmath>
#include <limits>

namespace bitspike::detail {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// Sizes and gains are held at this, so that their products stay finite.
constexpr double largest_size = 0x1p400;

double finite_or_zero(double number) { return std::isfinite(number) ? number : 0; }

double least_but_zero(const PerNeuron& of) {
  double least = unbounded;
  for (const double each : of.values()) least = each == 0 ? least : std::min(least, std::abs(each));
  return least;
}

/// Of two slopes that a step may have, the one that forgets more slowly. A branch that holds a
/// variable still, beside one that leaks, only pauses it.
double slower_slope(double a, double b) {
  if (a == 0 || b == 0) return a + b;
  if (a == 1 || b == 1) return a * b;
  return std::abs(1 - a) < std::abs(1 - b) ? a : b;
}

/// The exponent of the lowest bit that any entry has.
double lowest_bit(const PerNeuron& of) {
  double lowest = unbounded;
  for (const double each : of.values()) {
    if (finite_or_zero(each) == 0) continue;
    int exponent = 0;
    const auto digits = static_cast<i64>(std::ldexp(std::frexp(each, &exponent), 53));
    lowest = std::min<double>(lowest, exponent - 53 + std::ilogb(digits & -digits));
  }
  return lowest;
}

}  // namespace

Sensitivity::Sensitivity(const Equations& equations, const Formula& formula)
    : equations_(equations), formula_(formula) {
  for (const Term& term : formula.terms) {
    const PerNeuron value = [&]() -> PerNeuron {
      if (term.kind == op_variable) return equations.state.at(term.name);
      if (term.kind == term_assign) return at_rest(term.operands[0]);
      return term.kind <= op_normal ? 0 : folded(term, at_rest_, equations, 0x1p-96);
    }();
    at_rest_.emplace_back(value);
    largest_.push_back(finite_or_zero(largest_magnitude(value)));
    least_.push_back(finite_or_zero(least_but_zero(value)));
  }
}

bool Sensitivity::is_source(const Term& term) const {
  return term.kind == op_input || (Formula::is_held(term) && equations_.state.contains(term.name));
}

std::vector<int> Sensitivity::assignments(const std::string& name) const {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(formula_.terms); ++i) {
    if (formula_.terms[i].kind == term_assign && formula_.terms[i].name == name) found.push_back(i);
  }
  return found;
}

std::array<double, 3> Sensitivity::factors(const Term& term, const std::vector<double>& sizes,
                                           const std::vector<double>& divisors) const {
  const auto [a, b, c] = term.operands;
  switch (term.kind) {
    case op_multiply:
      return {sizes[b], sizes[a], 0};
    case op_divide:
    case term_floor_divide: {
      const double inverse =
          finite_or_zero(1 / (formula_.terms[b].is_constant ? least_[b] : divisors[b]));
      return {inverse, finite_or_zero(sizes[a] * inverse * inverse), 0};
    }
    case term_shift_left:
    case term_shift_right:
      return {largest_magnitude(shift_factor(term.kind, at_rest(b))), 0, 0};
    case op_log:
      return {finite_or_zero(1 / divisors[a]), 0, 0};
    case op_select:
      return {0, 1, 1};
    default:
      return {1, 1, 0};
  }
}

std::vector<double> Sensitivity::sizes(const ByName& sources, const std::string& without) const {
  std::vector<double> found(formula_.terms.size());
  const std::vector<double> whole = without.empty() ? std::vector<double>() : sizes(sources);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Term& term = formula_.terms[i];
    const auto [a, b, c] = term.operands;
    const bool bounds = term.kind == op_minimum || term.kind == op_maximum;
    if (term.is_constant) {
      found[i] = largest_[i];
    } else if (is_source(term)) {
      found[i] = term.name == without ? 0 : sources.at(term.name);
    } else if (term.kind <= op_normal || term.kind == op_exp || term.kind == op_log ||
               Formula::compares(term)) {
      found[i] = 1;
    } else if (bounds && (formula_.terms[a].is_constant || formula_.terms[b].is_constant)) {
      // A bound counts only if it holds at rest.
      found[i] = std::max(found[formula_.terms[a].is_constant ? b : a],
                          std::min(largest_[i], found[formula_.terms[a].is_constant ? a : b]));
    } else {
      const std::array<double, 3> by = factors(term, found, without.empty() ? found : whole);
      for (int j = 0; j < 3; ++j) {
        if (term.operands[j] != Operation::none)
          found[i] = std::max(found[i], std::min(by[j] * found[term.operands[j]], largest_size));
      }
    }
  }
  return found;
}

double Sensitivity::gain(int term, const std::string& source,
                         const std::vector<double>& sizes) const {
  double found = 0;
  std::vector<double> by_term(term + 1);
  by_term[term] = 1;
  for (int i = term; i >= 0; --i) {
    const Term& own = formula_.terms[i];
    if (by_term[i] == 0 || own.is_constant || (i < term && Formula::compares(own))) continue;
    if (is_source(own)) {
      if (own.name == source) found = std::max(found, by_term[i]);
      continue;
    }
    const std::array<double, 3> by = factors(own, sizes, sizes);
    for (int j = 0; j < 3; ++j) {
      const int read = own.operands[j];
      if (read != Operation::none)
        by_term[read] = std::max(by_term[read], std::min(by_term[i] * by[j], largest_size));
    }
  }
  return found;
}

std::vector<std::optional<PerNeuron>> Sensitivity::slopes(const std::string& name) const {
  std::vector<std::optional<PerNeuron>> found(formula_.terms.size());
  // What follows the last assignment of an update is not wanted.
  int end = static_cast<int>(found.size());
  while (end > 0 && (formula_.terms[end - 1].kind != term_assign || is_in_reset(end - 1))) --end;
  for (int i = 0; i < end; ++i) {
    const Term& term = formula_.terms[i];
    if (is_source(term) && term.name == name) found[i] = 1;
    const bool is_choice = term.kind == op_select;
    const int a = term.operands[is_choice ? 1 : 0], b = term.operands[is_choice ? 2 : 1];
    const auto follows = [&](int read) { return read != Operation::none && found[read]; };
    if (is_source(term) || Formula::compares(term) || !(follows(a) || follows(b))) continue;
    PerNeuron of_a = found[a].value_or(0), of_b = follows(b) ? found[b].value() : 0;
    const auto times = [&](const PerNeuron& slope, int value) {
      return combined(slope, at_rest(value), std::multiplies());
    };
    found[i] = [&]() -> PerNeuron {
      switch (term.kind) {
        case op_add:
          return !follows(a) ? of_b : !follows(b) ? of_a : combined(of_a, of_b, std::plus());
        case op_subtract:
          return follows(b) ? combined(of_a, of_b, std::minus()) : of_a;
        case term_assign:
          return of_a;
        case op_negate:
          return mapped(of_a, std::negate());
        case op_multiply:
          if (!follows(a) || !follows(b)) return follows(a) ? times(of_a, b) : times(of_b, a);
          return combined(times(of_a, b), times(of_b, a), std::plus());
        case op_divide:
        case term_floor_divide:
          return combined(follows(b) ? combined(of_a, times(of_b, i), std::minus()) : of_a,
                          at_rest(b), std::divides());
        case term_shift_left:
        case term_shift_right:
          return combined(of_a, shift_factor(term.kind, at_rest(b)), std::multiplies());
        case op_exp:
          return times(of_a, i);
        case op_log:
          return combined(of_a, at_rest(a), std::divides());
        default:
          return combined(of_a, of_b, slower_slope);
      }
    }();
  }
  return found;
}

Sensitivity::Leak Sensitivity::leak(const std::string& name) const {
  const std::vector<std::optional<PerNeuron>> slope = slopes(name);
  double least = unbounded, most = unbounded;
  bool keeps_all = false, always_leaks = false;
  for (const int at : assignments(name)) {
    const Term& term = formula_.terms[at];
    if (is_in_reset(at)) break;
    const std::optional<PerNeuron>& kept = slope[term.operands[0]];
    // A slope that is 0 only at rest says nothing.
    const PerNeuron lost =
        !kept ? 1
              : mapped(*kept, [](double each) { return each == 0 ? 0 : finite_or_zero(1 - each); });
    const bool leaks = std::ranges::count(lost.values(), 0.0) == 0;
    least = std::min(least, least_but_zero(lost));
    if (largest_magnitude(lost) > 0) most = std::min(most, largest_magnitude(lost));
    keeps_all = keeps_all || !leaks;
    always_leaks = always_leaks || (leaks && term.when == Operation::none);
  }
  if (least == unbounded || (keeps_all && !always_leaks)) return {0, 0};
  return {std::min(least, 1.0), std::min(most, 1.0)};
}

bool Sensitivity::is_exact(const std::string& name,
                           const std::map<std::string, int>& exponents) const {
  std::vector<double> lowest(formula_.terms.size());
  for (int i = 0; i < std::ssize(lowest); ++i) {
    const Term& term = formula_.terms[i];
    const auto [a, b, c] = term.operands;
    if (term.kind == term_assign && term.name == name && lowest[a] < exponents.at(name))
      return false;
    lowest[i] = [&, a = a, b = b, c = c]() -> double {
      if (term.is_constant) return std::min(lowest_bit(at_rest(i)), 1000.0);
      if (is_source(term)) return exponents.at(term.name);
      if (Formula::compares(term)) return 0;
      switch (term.kind) {
        case op_floor:
        case term_floor_divide:
          return 0;
        case op_negate:
        case op_absolute:
        case term_assign:
          return lowest[a];
        case op_add:
        case op_subtract:
        case op_minimum:
        case op_maximum:
          return std::min(lowest[a], lowest[b]);
        case op_select:
          return std::min(lowest[b], lowest[c]);
        case op_multiply:
          return std::min(lowest[a] + lowest[b], 1000.0);
        default:
          return -unbounded;
      }
    }();
  }
  return true;
}

}  // namespace bitspike::detail
