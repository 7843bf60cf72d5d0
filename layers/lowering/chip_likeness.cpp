#include "bitspike/layers/lowering/chip_likeness.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/layers/lowering/chip_room.hpp"

namespace bitspike::detail {
namespace {

/// Whoever makes weights for a chip uses at least this share of their mantissas.
constexpr double usual_filling = 0.25;
/// Networks in float often have whole weights up to this: ones, ternary weights, those of 4 bits.
constexpr double largest_by_chance = 8;
/// The error of a layer that stays only because staying does no harm.
constexpr double harmless_error = 1.0 / 150;

/// Whether they break no rule, and the chip holds their decays as they are.
bool are_chips_neurons(const ChipTraits& chip, const NeuronModel& model) {
  const auto is_held = [&](const PerNeuron& decay) {
    const PerNeuron leak = held_leak(decay, chip.format);
    return largest_magnitude(combined(decay, leak, [](double a, double b) { return a + b - 1; })) <=
           0x1p-22;
  };
  return broken_rules(chip, model).empty() && is_held(model.dynamics.decay) &&
         is_held(model.dynamics.current_decay.value_or(0));
}

/// The most that rounding moves a bias, a drift, a reset or a starting voltage, in levels.
double largest_fraction(const ChipLayer& layer, double unit) {
  double most = 0;
  const auto see = [&](double levels) {
    if (!is_nearly_whole(levels)) most = std::max(most, std::abs(levels - std::rint(levels)));
  };
  const NeuronModel& given = layer.given;
  for (const PerNeuron& of :
       {drift_of(given.dynamics), given.firing.v_reset, starting_voltage(given)}) {
    for (const double each : of.values()) see(each / unit);
  }
  for (const ChipWeights& each : layer.weights) {
    for (i64 filter = 0; filter < each.filters(); ++filter)
      see(each.bias(filter) * layer.gain / unit);
  }
  return most;
}

/// What whole levels do to a voltage: as a share of the swing over time, or of the largest weight
/// in one step.
double rounding_error(const ChipLayer& layer, double unit) {
  // A neuron that matters fires within about so many steps, which ends what has gathered.
  constexpr double longest = 32;
  const PerNeuron& decay = layer.model.dynamics.decay;
  const PerNeuron current = layer.model.dynamics.current_decay.value_or(0);
  const double error = unit * (leak_error(layer.model.dynamics, longest) +
                               largest_fraction(layer, unit) * memory_of(current, longest));
  const double gathered =
      layer.given.firing.threshold ? error * memory_of(decay, longest) / layer.swing() : 0;
  return std::max(gathered, error / layer.largest_weight());
}

/// That of the voltage, in which the chip holds the weights and nearly the thresholds.
std::optional<double> whole_unit(const ChipLayer& layer, bool are_declared) {
  const bool counts_spikes =
      !layer.has_other_edges && std::ranges::all_of(layer.weights, &ChipWeights::takes_spikes);
  const PerNeuron threshold = layer.given.firing.threshold.value_or(0);
  const bool has_weights =
      std::ranges::any_of(layer.weights, [](const auto& each) { return each.largest() > 0; });
  for (const bool may_round : {false, true}) {
    for (const double unit :
         {1.0, 1 / layer.chip->step, layer.chip->shares_sign ? 0.5 / layer.chip->step : 1.0}) {
      const bool is_whole = std::ranges::all_of(threshold.values(), [&](double each) {
        return is_nearly_whole(each / unit / layer.chip->step);
      });
      const bool is_fine = layer.given.firing.threshold && layer.swing() / unit >= fine_swing;
      const bool is_close = is_whole ? (counts_spikes && has_weights) || is_fine || are_declared
                                     : may_round && has_weights && is_fine;
      if (is_close && layer.largest_voltage() / unit <= layer.top() && layer.holds_weights(unit))
        return unit;
    }
  }
  return {};
}

bool has_no_gain(const ChipLayer& layer, double unit) {
  const bool is_doubled = unit * layer.chip->step < 1;
  return !is_doubled && std::abs(layer.gain - 1) <= 0x1p-21;
}

/// Whole numbers stay, unless the chip's rounding would spoil them and nothing says that they are
/// meant for it.
OwnUnit judged(const ChipLayer& layer, double unit, bool has_mantissas) {
  if (layer.largest_weight() == 0) return {unit, true};
  const bool is_filled = layer.filling(unit) >= usual_filling;
  const bool looks_meant = has_mantissas || is_filled;
  if (rounding_error(layer, unit) <= (looks_meant ? tolerated_error : harmless_error))
    return {unit, true};
  const bool stays = looks_meant && has_no_gain(layer, unit) &&
                     largest_fraction(layer, unit) == 0 &&
                     are_chips_neurons(*layer.chip, layer.given);
  return {unit, stays, stays && !is_filled};
}

/// The same layer, if it may have been made for the chip without knowing that its current leaks at
/// once.
std::optional<ChipLayer> without_gain(ChipLayer layer) {
  const auto is_one = [](const PerNeuron& of) { return is_uniform(of) && of.values()[0] == 1; };
  if (!layer.chip->adds_first || !layer.has_current() ||
      !is_one(layer.given.dynamics.current_gain) || !is_one(layer.given.dynamics.gain))
    return {};
  layer.model.dynamics.gain = layer.model.dynamics.current_gain = 1;
  layer.share_gains();
  return layer;
}

OwnUnit declared_unit(ChipLayer& layer) {
  const std::optional<ChipLayer> other = without_gain(layer);
  if (other) layer = *other;
  const std::optional<double> unit = whole_unit(layer, true);
  if (!unit || !has_no_gain(layer, *unit)) {
    fail("weight_levels says that the weights that drive it are ", layer.chip->name,
         "'s own integers, but the chip does not hold them, its thresholds and its gains as they "
         "are");
  }
  return {.voltage = *unit, .stays = true, .drops_gain = other.has_value()};
}

}  // namespace

std::vector<std::string> broken_rules(const ChipTraits& chip, const NeuronModel& model) {
  std::vector<std::string> rules;
  const auto& [dynamics, firing] = model;
  const auto report = [&](bool applies, const std::string& misfit) {
    if (applies) rules.push_back(misfit);
  };
  const auto [fastest, slowest] = std::ranges::minmax(dynamics.decay.values());
  report(chip.needs_current && !dynamics.current_decay, "no current");
  report(1 - slowest < chip.least_leak, "a voltage that does not leak");
  report(1 - fastest > chip.largest_leak, "a voltage that leaks all of itself");
  report(std::ranges::max(dynamics.current_decay.value_or(0).values()) == 1,
         "a current that does not leak");
  report(chip.starts_at_zero && largest_magnitude(starting_voltage(model)) > 0,
         "a starting voltage other than 0");
  report(firing.v_floor.has_value(), "a floor");
  if (!firing.threshold) return rules;
  report(firing.reset != chip.reset || largest_magnitude(firing.v_reset) > 0,
         chip.reset == Reset::Value ? "a reset other than to 0"
                                    : "a reset other than subtracting the threshold at once");
  report(firing.at_threshold != chip.fires_at_threshold, chip.fires_at_threshold
                                                             ? "no spike at exactly the threshold"
                                                             : "a spike at exactly the threshold");
  report(std::ranges::min(firing.threshold->values()) < 0, "a negative threshold");
  report(largest_magnitude(firing.refractory) > 0, "a refractory period");
  return rules;
}

bool look_like_mantissas(const std::vector<const WeightedLayer*>& layers) {
  const auto is_whole = [](const WeightedLayer* each) {
    return std::ranges::all_of(each->weights(), is_nearly_whole);
  };
  return std::ranges::all_of(layers, is_whole) && std::ranges::any_of(layers, [](const auto* each) {
           return std::ranges::any_of(each->weights(),
                                      [](float own) { return std::abs(own) > largest_by_chance; });
         });
}

std::optional<OwnUnit> own_unit(ChipLayer& layer, bool has_mantissas) {
  if (std::ranges::any_of(layer.weights, &ChipWeights::are_declared)) return declared_unit(layer);
  if (const auto unit = whole_unit(layer, false)) return judged(layer, *unit, has_mantissas);
  const std::optional<ChipLayer> other = without_gain(layer);
  if (!other || !are_chips_neurons(*layer.chip, layer.given)) return {};
  const std::optional<double> unit = whole_unit(*other, false);
  if (!unit || other->filling(*unit) < usual_filling) return {};
  const OwnUnit found = judged(*other, *unit, has_mantissas);
  if (!found.stays) return {};
  layer = *other;
  return OwnUnit{.voltage = *unit, .stays = true, .drops_gain = true};
}

}  // namespace bitspike::detail
