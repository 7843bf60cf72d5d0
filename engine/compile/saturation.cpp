#include "bitspike/engine/compile/saturation.hpp"

#include <algorithm>
#include <limits>

namespace bitspike::detail {
namespace {

/// Those of `level_of_real`, and of `level_of_sum` and `add_levels`.
constexpr i32 rounded_bound = 1 << 30, summed_bound = std::numeric_limits<i32>::max();

}  // namespace

Saturation Saturation::of_rounded(const Value& levels) {
  Saturation result;
  result.reach(levels, rounded_bound, rounded_bound);
  return result;
}

Saturation Saturation::of_output(const Layer& layer, const ResolvedLayer& resolved,
                                 Saturation input) {
  if (!resolved.output.unit) return {};
  if (layer.role() == Role::weighted) {
    Saturation result;
    result.reach(resolved.output, resolved.largest_level, summed_bound);
    return result;
  }
  if (layer.effect() == Effect::adds) {
    // Only a mean over uneven windows has no counts.
    const Counts terms = layer.counts(Counts{1}, resolved.input_shape).value_or(Counts{1});
    for (Spot& spot : input.spots_) spot.is_mixed = true;
    const i64 growth = terms.top / terms.divisor;
    input.reach(resolved.output, input.largest_ * static_cast<double>(growth), summed_bound);
  }
  return input;
}

void Saturation::add(const Saturation& other, const Value& sum) {
  spots_.insert(spots_.end(), other.spots_.begin(), other.spots_.end());
  for (Spot& spot : spots_) spot.is_mixed = true;
  reach(sum, largest_ + other.largest_, summed_bound);
}

void Saturation::watch(Lowering& lowering) const {
  for (const auto& [value, bound, is_mixed] : spots_) {
    if (is_mixed || bound < lowering.placement().overflowing_input)
      lowering.count_beyond(value, bound - 1);
  }
}

void Saturation::reach(const Value& value, double largest, i32 bound) {
  if (largest >= bound) spots_.push_back({value, bound});
  largest_ = std::min<double>(largest, bound - 1);
}

}  // namespace bitspike::detail
