#pragma once

#include <vector>

#include "bitspike/layers/program.hpp"

namespace bitspike::detail {

/// One or more instructions of a program, fused into one step.
struct Task {
  Instruction instruction;
  int first_value;           ///< of the first instruction fused
  int value;                 ///< of the last, which is what the task makes
  std::vector<int> expired;  ///< values that nothing needs after this task
};

/// The tasks that make the wanted values: nothing else is computed, and steps are fused where
/// nobody looks between them. Two tasks with the same `first_value` and `value` are the same.
std::vector<Task> schedule(const Program& program, const std::vector<Probe>& wanted);

}  // namespace bitspike::detail
