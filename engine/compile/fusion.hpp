// Which steps can be done as one, with the same bits.
#pragma once

#include "bitspike/engine/compile/schedule.hpp"

namespace bitspike::detail {

/// The constants of a step that does nothing but make levels of int32 sums.
const LevelScale* plain_scale(const Step& step);

/// Makes `step` do `next` too, if it can.
bool absorb(Step& step, const Step& next);

/// Where a layer of neurons feeds itself through a dense layer that nothing else reads, moves that
/// into the neurons' step, and so the loop over time into their kernel. Task i makes value i, and
/// `reads` counts the readers of each.
void absorb_feedback(std::vector<Task>& tasks, const std::vector<int>& reads);

}  // namespace bitspike::detail
