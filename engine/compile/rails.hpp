// Keeps the bits that streaming layers pass to each other packed, where nobody looks between.
#pragma once

#include "bitspike/engine/compile/schedule.hpp"

namespace bitspike::detail {

/// For a program that streams. Synapses, their scaling and their counter-adders become one step
/// from rails to rails, and what would be unpacked only to be packed again is read as it is. Task i
/// makes value i, and `reads` counts the readers of each.
void keep_on_rails(std::vector<Task>& tasks, const std::vector<int>& reads);

}  // namespace bitspike::detail
