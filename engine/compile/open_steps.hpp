// The steps of a layer that is lowered once, and given new weights, bias and range on its GPU.
#pragma once

#include "bitspike/engine/compile/placement.hpp"

namespace bitspike::detail {

/// What those steps lack. All but the bias and real weights are `LevelWeights`'s.
struct Filling {
  Buffer weights, bias;
  Buffer units = {}, input_factor = {}, places = {};
};

/// False where something else of the design follows from the weights or the bias.
bool can_stay_open(const Placement& placement);

/// Of a layer that was lowered with `Placement::is_open`.
bool is_open(const Step& step);
/// Does once what each `filled` step would otherwise do again.
void settle(Step& step);
Step filled(Step step, const Filling& filling);

}  // namespace bitspike::detail
