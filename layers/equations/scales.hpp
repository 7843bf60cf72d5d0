// How large a neuron's inputs and variables get, from their ranges and its equations.
// docs/arithmetic.md states the rules.
#pragma once

#include "bitspike/layers/equations/sensitivity.hpp"

namespace bitspike::detail {

struct VariableScale {
  double size;        ///< what it was seen to reach, or else what one step gives it
  double goal;        ///< where it may be heading, in a run that is longer than the calibration
  double detail = 0;  ///< a smaller magnitude that it must resolve, if there is one
  double step = 0;    ///< the most that one step gives a variable of the state, at its goal
  /// Whether neither a range nor a threshold backs its size, so that it may stay far smaller.
  bool is_estimate = false;
};

/// The name of the output, if that is no spike. No variable can have it.
inline constexpr const char* output_name = "the output";

/// Of each input, each variable and the output. `ranges` has those that were seen.
std::map<std::string, VariableScale> scales_of(const Equations& equations, const Formula& formula,
                                               const Sensitivity& sensitivity,
                                               const Sensitivity::ByName& ranges);

}  // namespace bitspike::detail
