#include "bitspike/engine/calibration/short_calibration.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "bitspike/engine/calibration/settling.hpp"

namespace bitspike::detail {
namespace {

/// After so many of its time constants, a state has all but a seventh of its size.
constexpr double nearly_settled = 2;
/// A run of so many calibrations is like them: if a state is known to grow, and if only spikes may
/// start late. What overflows in such a run has another cause, such as noise.
constexpr double like_while_growing = 1.25, like_otherwise = 4;
/// A good range may miss so many of the values. One of inputs may miss twice what it was chosen to
/// clip besides.
constexpr double usual_overflows = 0.01, usual_clipping = 0.05;

double share_clipped_by(double range, const Sightings& seen) {
  const u32 last = std::bit_cast<u32>(static_cast<float>(range)) >> Sightings::low_bits;
  double all = 0, beyond = 0;
  for (u32 bin = 0; bin < seen.reach_by_bin.size(); ++bin) {
    const auto reach = static_cast<double>(seen.reach_by_bin[bin].by_scales);
    all += reach;
    if (bin >= last) beyond += reach;
  }
  return all > 0 ? beyond / all : 0;
}

double share_beyond_range(const Result& result, const Network::Node& node, i64 sample_steps) {
  if (node.layer->role() == Role::neuron) {
    const auto count = result.overflows.find(node.name);
    if (count == result.overflows.end() || count->second == 0) return 0;
    return static_cast<double>(count->second) / static_cast<double>(sample_steps) /
           static_cast<double>(element_count(node.output_shape));
  }
  const auto count = result.clipping.find(node.name);
  if (count == result.clipping.end() || count->second.clipped == 0) return 0;
  return static_cast<double>(count->second.clipped) / static_cast<double>(count->second.total);
}

}  // namespace

ShortCalibration ShortCalibration::of(const Network& network, const Calibration::Findings& findings,
                                      const Ranges& ranges) {
  ShortCalibration found{findings.steps, {}};
  const auto steps = static_cast<double>(findings.steps);
  for (const auto& [layer, seen] : findings.layers) {
    if (seen.settled == 0) continue;
    const double needed = std::rint(nearly_settled * memory_up_to(network, layer));
    if (needed <= steps) continue;
    const bool grows = std::isinf(needed) || seen.settled > slight_growth * seen.largest;
    double misses = usual_overflows;
    if (network.node(layer).layer->role() != Role::neuron) {
      const auto range = ranges.find(layer);
      misses =
          usual_clipping + (range == ranges.end() ? 0 : 2 * share_clipped_by(range->second, seen));
    }
    found.unsettled.emplace_back(layer, steps * (grows ? like_while_growing : like_otherwise),
                                 needed, misses);
  }
  return found;
}

void ShortCalibration::require_ranges_held(const Result& result, const Network& network,
                                           i64 sample_steps, i64 last_step) const {
  for (const auto& [layer, longest_alike, needed, usual_misses] : unsettled) {
    if (static_cast<double>(last_step) <= longest_alike) continue;
    const double share = share_beyond_range(result, network.node(layer), sample_steps);
    if (share <= usual_misses) continue;
    fail("layer '", layer, "' has outgrown its range: calibration ended after ", steps,
         " steps, before the neurons' states had settled, and in this run to step ", last_step,
         ", ", std::min(std::rint(100 * share), 100.0),
         "% of its values did not fit. Calibrate on samples of ",
         static_cast<i64>(std::min(needed, static_cast<double>(last_step))),
         " steps or more, or give it a range in ranges, which is taken as it is");
  }
}

}  // namespace bitspike::detail
