#include "bitspike/engine/compile/spike_levels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace bitspike::detail {
namespace {

i64 most_counted(const Placement& placement) {
  return std::min<i64>(placement.spikes.value().top, symmetric_top(16));
}

double spikes_in(const Placement& placement, double range) {
  return std::max(std::rint(range * static_cast<double>(placement.spikes.value().divisor)), 1.0);
}

}  // namespace

bool takes_many_spikes(const Placement& placement) {
  return !placement.weight_shape.empty() && placement.spikes &&
         placement.spikes->top > whole_counts;
}

bool limits_spikes(const Placement& placement, double range) {
  return spikes_in(placement, range) < static_cast<double>(most_counted(placement));
}

void place_spikes(std::optional<float> range, Placement& placement) {
  auto* fixed = std::get_if<Fixed>(&placement.arithmetic);
  const i64 usual = std::max(whole_counts, input_top(placement.arithmetic).value());
  i64 top = most_counted(placement);
  if (range && limits_spikes(placement, *range))
    top = static_cast<i64>(spikes_in(placement, *range));
  if (fixed == nullptr) {
    const i64 fan_in = element_count(without_leading_axis(placement.weight_shape));
    top = std::min(top, std::max<i64>(std::numeric_limits<i32>::max() / fan_in, whole_counts));
  } else if (fixed->activation_bits) {
    top = std::min(top, usual);
  } else if (top > usual) {
    fixed->activation_bits = std::bit_width(static_cast<u64>(top)) + 1;
  }
  const auto divisor = static_cast<float>(placement.spikes.value().divisor);
  placement.inputs = {static_cast<float>(top) / divisor, static_cast<i32>(top)};
}

}  // namespace bitspike::detail
