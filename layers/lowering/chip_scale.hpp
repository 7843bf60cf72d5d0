// The unit of a layer that is not in its chip's integers yet.
#pragma once

#include "bitspike/layers/lowering/chip_room.hpp"

namespace bitspike::detail {

/// For the worst case, or else for so many times the layer's range, if that is less.
ChipRoom needed_room(const ChipLayer& layer, double ranges);

/// The largest range that costs its weights little, if a level of its voltage is `unit` so far.
double affordable_range(const ChipLayer& layer, double unit);

/// A layer's weights share a shift, but each neuron has its threshold, and fires the same if its
/// weights and voltages grow together.
void magnify_small_filters(ChipLayer& layer);

/// Whether a weight equals the threshold, so that what is left of an earlier spike tips the next.
bool fires_on_remnants(const ChipLayer& layer);

/// How far leaks of whole levels move leaky integrators over time, as a share of their range.
double stray_of_integrators(const ChipLayer& layer, double unit);

/// The largest weight fills its mantissa. Its shift is the least that keeps rounding small
/// beside the swing, and lets the other synapses fill theirs, as far as the state has room.
/// If it has none without a shift, the mantissas give up what bits they can spare.
double scaled_unit(const ChipLayer& layer);

}  // namespace bitspike::detail
