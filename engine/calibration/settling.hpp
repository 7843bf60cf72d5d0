// How large a leaky state gets once it has settled, which a short calibration does not show.
#pragma once

#include "bitspike/engine/calibration/calibration.hpp"

namespace bitspike::detail {

/// For how many steps samples go on, so that the states up to that layer come near their sizes.
i64 settling_steps(const Network& network, const std::string& layer);

/// By what factor that layer's state still grows after so many steps of a steady drive.
double growth_after(i64 steps, const Network& network, const std::string& layer);

/// Widens the ranges that calibration gave neurons, as far as their settled states need it and
/// their integers can spare it. `build` has its `complete_ranges`.
void add_settling_room(const Network& network, const Calibration::Findings& findings, Build& build);

}  // namespace bitspike::detail
