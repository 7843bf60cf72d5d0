// How an integer design holds each input and variable of a neuron's equations.
// docs/arithmetic.md states the rules.
#pragma once

#include <set>

#include "bitspike/layers/equations/formula.hpp"
#include "bitspike/layers/neurons/format.hpp"

namespace bitspike::detail {

/// How far below its unit a variable keeps what its assignments would round away.
inline constexpr int remainder_places = 24;

struct HeldFormats {
  std::map<std::string, VariableFormat> by_name;
  /// Variables of the state whose remainder is in the state too, and goes into the next assignment.
  std::set<std::string> with_remainder = {};
  /// Those that last one step, and are read as they were computed. Their format is for records.
  std::set<std::string> unrounded = {};
  std::map<std::string, int> sizes = {};  ///< as exponents, of those whose format was chosen
  /// Of an output of more than 32 bits, if formats were chosen.
  std::optional<double> output_unit = {};

  VariableFormat of_remainder(const std::string& name) const;
};

/// Whether a variable, or an input that is read, has none.
bool chooses_formats(const Equations& equations, const Formula& formula);
/// Of those that are read.
std::set<std::string> inputs_without_format(const Equations& equations, const Formula& formula);
/// Those that can be recorded and have no format, in the order of their names.
std::vector<std::string> ranged_variables(const Equations& equations, const Formula& formula);

/// Those that are stated, and for the rest what follows from `ranges`: one for all inputs, or one
/// for each. After those may come one for each of the `ranged_variables`, and one for an output
/// that is no spike, with 0 for what never moved. Refuses where nothing can serve.
HeldFormats held_formats(const Equations& equations, const Formula& formula,
                         const NeuronFormat& design, const std::vector<float>& ranges = {});

}  // namespace bitspike::detail
