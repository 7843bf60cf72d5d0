// How large a leaky state gets once it has settled, which a short calibration does not show.
#pragma once

#include <set>

#include "bitspike/engine/calibration/calibration.hpp"

namespace bitspike::detail {

/// A state that grows by less than this has settled.
constexpr double slight_growth = 1.125;

/// Neurons, and the layers that read a state of theirs with no spikes between.
std::set<std::string> layers_that_settle(const Network& network);

/// The time constants and delays up to that layer, in all. Infinite if a state grows without end.
double memory_up_to(const Network& network, const std::string& layer);

/// For how many steps samples go on, so that the states up to that layer come near their sizes.
i64 settling_steps(const Network& network, const std::string& layer);

/// By what factor that layer's state still grows after so many steps of a steady drive.
double growth_after(i64 steps, const Network& network, const std::string& layer);

/// Widens the ranges that calibration gave, as far as settled states need it and the
/// integers can spare it. `RangeRule::Max` leaves those of stated widths alone. `build` has its
/// `complete_ranges`.
void add_settling_room(const Network& network, const Calibration::Findings& findings,
                       RangeRule rule, Build& build);

}  // namespace bitspike::detail
