// What can be read from a formula before it runs: how large its terms are, what moves them, and
// how slowly its variables forget.
#pragma once

#include "bitspike/layers/equations/formula.hpp"

namespace bitspike::detail {

class Sensitivity {
 public:
  /// For inputs and variables of the state. One that is absent is 0.
  using ByName = std::map<std::string, double>;

  /// The share of a variable that an update takes away or adds.
  struct Leak {
    double least, most;  ///< of all neurons, and 0 if one may keep all of it
  };

  Sensitivity(const Equations& equations, const Formula& formula);

  /// Whether it is an input or a variable of the state. Other variables stand for their values.
  bool is_source(const Term& term) const;
  bool is_in_reset(int assignment) const { return assignment >= formula_.first_of_reset; }
  /// Its value with the first values and no input.
  const PerNeuron& at_rest(int term) const { return at_rest_[term].value(); }
  /// The terms that assign to it, in their order.
  std::vector<int> assignments(const std::string& name) const;

  /// The least magnitude of a constant's entries that are not 0, if it has one.
  double least(int term) const { return least_[term]; }

  /// The magnitude of each term: all of it, or the part that the source `without` has no share in.
  std::vector<double> sizes(const ByName& sources, const std::string& without = {}) const;
  /// The largest factor by which a source enters the operands of a term.
  double gain(int term, const std::string& source, const std::vector<double>& sizes) const;
  Leak leak(const std::string& name) const;
  /// Whether all that is assigned to a variable is a multiple of its unit, given the exponent of
  /// each source's unit.
  bool is_exact(const std::string& name, const std::map<std::string, int>& exponents) const;

 private:
  /// Of each term by a variable, at rest, if it follows from that.
  std::vector<std::optional<PerNeuron>> slopes(const std::string& name) const;
  /// The magnitudes of a term's slopes by its operands.
  std::array<double, 3> factors(const Term& term, const std::vector<double>& sizes,
                                const std::vector<double>& divisors) const;

  const Equations& equations_;
  const Formula& formula_;
  std::vector<std::optional<PerNeuron>> at_rest_;
  std::vector<double> largest_, least_;  ///< magnitudes at rest
};

}  // namespace bitspike::detail
