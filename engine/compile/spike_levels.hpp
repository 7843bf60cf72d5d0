// How many spikes of one step reach a fixed-point or stochastic synapse.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// Counts of spikes pass a synapse whole up to here, however narrow its activations are.
inline constexpr i32 whole_counts = 127;

/// Whether a synapse can be given more, so that a range or `activation_bits` may limit them.
bool takes_many_spikes(const Placement& placement);
/// Whether that range leaves out counts that the synapse could take.
bool limits_spikes(const Placement& placement, double range);
/// Whether that range or `activation_bits` does, and not the most that the synapse can count.
bool is_limited_by_user(const Placement& placement, std::optional<double> range);

/// Fills in the input levels, and activations that are wide enough for them.
void place_spikes(std::optional<float> range, Placement& placement);

}  // namespace bitspike::detail
