#include "bitspike/engine/calibration/channel_ranges.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/engine/compile/given_ranges.hpp"

namespace bitspike::detail {
namespace {

/// Whether a quarter of the channels stay below a quarter of the largest. One that is only quiet in
/// these samples does not count: its filter would need more to give what the others do.
bool has_faint_channels(const Sightings& seen) {
  const std::vector<float>& inputs = seen.largest_by_channel;
  std::vector<double> gains(inputs.size()), outputs;
  for (std::size_t i = 0; i < seen.filters.size(); ++i) {
    double& gain = gains[i / (seen.filters.size() / gains.size())];
    gain = std::max(gain, seen.filters[i].largest * seen.filters[i].gain);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const double output = inputs[i] * gains[i]; output > 0) outputs.push_back(output);
  }
  if (outputs.empty()) return false;
  std::ranges::sort(outputs);
  const double usual = outputs[(outputs.size() - 1) / 2], bound = seen.largest / 4.0;
  std::size_t faint = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    faint += inputs[i] < bound && usual < bound * gains[i] ? 1 : 0;
  return 4 * faint >= inputs.size();
}

/// Three quarters of the way down, since a faint channel may not always be.
float range_of_lone_channel(float largest, const Sightings& seen, float range) {
  constexpr double least_share = 0x1p-12;
  const double share = largest > 0 ? std::max(double{largest} / seen.largest, least_share) : 1;
  return static_cast<float>(std::max(range, seen.largest) * std::sqrt(share * std::sqrt(share)));
}

/// Only half of the way, since its weights lose what it gains.
float range_of_mixed_channel(float largest, float range) {
  constexpr float margin = 2.5F, least_share = 1.0F / 64;
  return std::clamp(std::sqrt(margin * largest) * std::sqrt(range), least_share * range, range);
}

}  // namespace

void add_channel_ranges(const Network& network, const Calibration::Findings& findings,
                        RangeRule rule, Build& build) {
  for (const Placement& placement : build.outline) {
    const auto found = findings.layers.find(placement.name);
    if (found == findings.layers.end()) continue;
    const Sightings& seen = found->second;
    // The network's input may come as streams, which have one range. A state may outgrow them.
    const bool may_choose = rule == RangeRule::LeastError && !network.has_state() &&
                            network.nodes()[placement.node].sources[0] != Network::input;
    const bool needs_them =
        may_choose && welcomes_channel_ranges(network, placement) && has_faint_channels(seen);
    if (!needs_them && !takes_channel_ranges(placement)) continue;
    const auto range = static_cast<float>(build.ranges.at(placement.name));
    const bool are_lone = scales_channels_apart(network, placement);
    std::vector<double>& own = build.channel_ranges[placement.name];
    for (const float largest : seen.largest_by_channel) {
      own.push_back(are_lone ? range_of_lone_channel(largest, seen, range)
                             : range_of_mixed_channel(largest, range));
    }
    build.ranges[placement.name] = std::ranges::max(own);
  }
}

}  // namespace bitspike::detail
