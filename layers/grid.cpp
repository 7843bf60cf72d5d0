#include "bitspike/layers/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "bitspike/layers/layer.hpp"

namespace bitspike {

using namespace detail;

LevelSpan LevelSpan::with(const LevelSpan& other) const {
  return {std::min(low, other.low), std::max(high, other.high)};
}

i64 LevelSpan::largest() const { return std::max(-low, high); }

i64 LevelSpan::bits() const { return Word::up_to(high - low, false).bits; }

i64 LevelSpan::signed_bits() const {
  return Word::up_to(std::max({-low - 1, high, i64{1}}), true).bits;
}

i32 LevelSpan::top(bool reaches_top) const {
  const i64 least = std::min(largest() + (reaches_top ? 0 : 1), largest_own_level);
  return static_cast<i32>(std::bit_ceil(static_cast<u64>(least)));
}

std::optional<Grid> detail::grid_between(std::vector<double> units, double one_end,
                                         double other_end) {
  const double low = std::min({one_end, other_end, 0.0}),
               high = std::max({one_end, other_end, 0.0});
  const auto is_usable = [](double unit) { return unit >= 0x1p-90 && unit <= 0x1p90; };
  if (std::max(-low, high) > largest_own_level || !std::ranges::all_of(units, is_usable)) return {};
  return Grid{std::move(units), {static_cast<i64>(low), static_cast<i64>(high)}};
}

LevelSpan WeightGrid::all_levels() const {
  LevelSpan all;
  for (const LevelSpan& own : levels) all = all.with(own);
  return all;
}

void detail::require_units(const char* what, const Tensor<float>& units) {
  for (const float unit : units) {
    if (!(unit >= 0x1p-90 && unit <= 0x1p90)) fail(what, " must be from 2^-90 to 2^90, not ", unit);
  }
}

WeightGrid detail::grid_of_weights(const Tensor<float>& weights, const Tensor<float>& unit) {
  const i64 filters = weights.shape()[0];
  if (unit.shape().size() > 1 || (unit.size() != 1 && unit.size() != filters)) {
    fail("unit must be a number, or one for each of ", filters, " filters, not shape ",
         shape_text(unit.shape()));
  }
  require_units("unit", unit);
  // A level times its unit has been rounded to float32, and perhaps scaled again.
  constexpr double tolerance = 0x1p-21;
  WeightGrid grid;
  for (i64 filter = 0; filter < filters; ++filter) {
    const float own = grid.units.emplace_back(unit[filter % unit.size()]);
    double low = 0, high = 0;
    for (const float weight : weights.rows(filter, 1)) {
      const double share = double{weight} / own, level = std::rint(share);
      if (std::abs(share - level) > tolerance * std::abs(level) ||
          std::abs(level) > largest_own_level) {
        fail("weights must be whole numbers of their unit, up to 2^30, but filter ", filter,
             " has ", weight, " and the unit ", own);
      }
      low = std::min(low, level);
      high = std::max(high, level);
    }
    grid.levels.push_back({static_cast<i64>(low), static_cast<i64>(high)});
  }
  return grid;
}

std::optional<Grid> Layer::grid(const std::optional<Grid>& input, const Shape& shape) const {
  if (!input || effect() == Effect::other) return {};
  Grid output = *input;
  if (effect() == Effect::rectifies) output.levels.low = 0;
  if (effect() == Effect::moves && output.units.size() > 1) output.units.clear();
  if (effect() != Effect::adds) return output;
  const std::optional<Pooling> pool = pooling(shape);
  if (!pool || !pool->divisor) return {};
  for (double& unit : output.units) unit /= static_cast<double>(*pool->divisor);
  const auto taps = static_cast<double>(pool->window.taps());
  return grid_between(output.units, static_cast<double>(output.levels.low) * taps,
                      static_cast<double>(output.levels.high) * taps);
}

}  // namespace bitspike
