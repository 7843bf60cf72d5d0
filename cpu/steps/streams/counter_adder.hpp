// What can be known of a counter-adder without following its cycles.
#pragma once

#include "bitspike/core/backend.hpp"

namespace bitspike::detail::cpu {

/// For each output pixel, the offset of `step_counter_adder`.
std::vector<i32> adder_offsets(const GateConv& step);

/// Whether the step's counter-adder only divides. With no more inputs than its scale, the
/// accumulator gains from nothing to one scale in a cycle, so it stays below twice the scale.
bool only_divides(const GateConv& step);

/// Such a step, from a kernel that gives its exact counts.
std::unique_ptr<Kernel> divide_counts(const GateConv& step, std::unique_ptr<Kernel> counts);

}  // namespace bitspike::detail::cpu
