#include "bitspike/layers/lowering/chip_scale.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace bitspike::detail {
namespace {

/// How many of its largest weights, or of its largest thresholds, a state holds at least.
constexpr double weight_room = 16, threshold_room = 16;
/// A state holds so many times its range; or, where its leaks need the levels, the second.
constexpr double calibrated_room = 4, tight_room = 2;
/// Of an integrator's range: a stray that is worth half of its room.
constexpr double costly_stray = 1.0 / 50;
/// Without calibration, an integrator is taken to reach this share of its worst case.
constexpr double usual_share = 1.0 / 16;
/// Rounded weights may add up to more than the network's.
constexpr double rounding_room = 1.0625;

/// The largest voltage among the parameters that leaves the state its room, in levels.
double highest_threshold(const ChipLayer& layer) {
  return layer.top() / std::max(threshold_room, static_cast<double>(layer.chip->max_spikes + 1));
}

/// The power of two that brings a filter nearest to the largest, if rounding would spoil it.
double magnification(const ChipLayer& layer, i64 filter, double largest_own_voltage, double unit) {
  bool is_spoilt = false;
  double most = std::numeric_limits<double>::infinity(), voltage = largest_own_voltage;
  for (const ChipWeights& each : layer.weights) {
    is_spoilt = is_spoilt || each.coarsest_unit(filter) < each.least_unit();
    if (each.largest(filter) > 0) most = std::min(most, each.largest() / each.largest(filter));
    voltage = std::max(voltage, std::abs(each.bias(filter)) * layer.gain);
  }
  if (voltage > 0) most = std::min(most, highest_threshold(layer) * unit / voltage);
  return is_spoilt && most >= 2 ? std::ldexp(1, std::ilogb(most)) : 1;
}

/// The coarsest unit that changes neither a filter nor the swing much.
double coarsest_tolerable(const ChipLayer& layer) {
  double unit = layer.given.firing.threshold
                    ? layer.swing() / std::max(fine_swing, 16 * layer.chip->step)
                    : std::numeric_limits<double>::infinity();
  for (const ChipWeights& each : layer.weights) {
    for (i64 filter = 0; filter < each.filters(); ++filter)
      unit =
          std::min(unit, each.coarsest_unit(filter) * each.reach() * layer.gain / layer.chip->step);
  }
  return unit;
}

/// The next coarser unit in which the chip holds the largest threshold.
double with_whole_threshold(const ChipLayer& layer, double unit) {
  const double steps = std::floor(layer.exact_threshold / unit / layer.chip->step);
  return steps >= 1 ? layer.exact_threshold / (steps * layer.chip->step) : unit;
}

/// What a range of 1 comes to in the units of the voltage.
double range_factor(const ChipLayer& layer) {
  // The chip's current has the voltage's gain, and is largest before it leaks.
  double of_current = layer.has_current() ? largest_gain(layer.given.dynamics.gain) : 1;
  if (layer.has_current() && layer.chip->adds_first)
    of_current /=
        std::max(std::ranges::min(layer.model.dynamics.current_decay.value().values()), 0.5);
  return (layer.given.firing.threshold ? of_current : std::max(of_current, 1.0)) *
         std::ranges::max(layer.magnifications);
}

double unit_with_room(const ChipLayer& layer, double ranges) {
  const Dynamics& own = layer.model.dynamics;
  double coarsest = 0;
  double wanted = layer.swing() / (swing_over_drift * drift_in_levels(own, 1));
  // Every level keeps the remnant of a spike for longer.
  if (fires_on_remnants(layer))
    wanted = std::min(wanted, room_for(layer).current * memory_of(own.decay) / layer.top());
  for (const ChipWeights& each : layer.weights) {
    const double filled = each.least_unit() * each.reach() * layer.gain / layer.chip->step;
    coarsest = std::max(coarsest, filled);
    if (filled > 0) wanted = std::min(wanted, filled);
  }
  const ChipRoom roomy = needed_room(layer, ranges);
  const double needed = rounding_room * roomy.steady() / layer.top();
  const double in_burst = rounding_room * roomy.in_burst / layer.top();
  const double as_seen =
      layer.range ? rounding_room * needed_room(layer, 1).steady() / layer.top() : 0;
  // Nothing is known of what other edges bring.
  const double weights = std::max(weight_room, 4 * memory_of(own.current_decay.value_or(0), 64));
  const double for_thresholds = layer.largest_voltage() / highest_threshold(layer);
  const double finest =
      std::max({weights * layer.largest_weight() / layer.top(), for_thresholds, needed, in_burst});
  if (coarsest == 0)
    return finest > 0 ? with_whole_threshold(layer, std::max(finest, wanted / layer.chip->step))
                      : wanted;
  double unit = coarsest;
  const int most_shifts =
      layer.given.firing.threshold || layer.range ? ChipTraits::largest_shift : 0;
  for (int shift = 0; shift < most_shifts && unit > wanted && unit / 2 >= finest; ++shift)
    unit /= 2;
  const auto spikes =
      static_cast<double>(std::min(layer.given.firing.max_spikes, layer.chip->max_spikes));
  const double for_spikes = (spikes + 1) * layer.largest_voltage() / layer.top();
  return with_whole_threshold(
      layer, std::max({unit, for_spikes, as_seen,
                       std::min(std::max(needed, for_thresholds), coarsest_tolerable(layer))}));
}

}  // namespace

ChipRoom needed_room(const ChipLayer& layer, double ranges) {
  const ChipRoom worst = room_for(layer);
  if (!layer.range) {
    if (!std::isinf(worst.voltage)) return worst;
    fail(
        "its voltage does not leak, so its scale depends on how long a run is: give calibration "
        "with typical sequences, or its largest voltage in ranges");
  }
  const double seen = ranges * *layer.range * range_factor(layer);
  if (!layer.has_other_edges) return worst.at_most(seen);
  // Only the range tells what those bring.
  return {seen, seen, layer.given.firing.threshold ? 0 : seen};
}

double affordable_range(const ChipLayer& layer, double unit) {
  return std::max(unit, coarsest_tolerable(layer)) * layer.top() / rounding_room /
         range_factor(layer);
}

void magnify_small_filters(ChipLayer& layer) {
  if (!layer.given.firing.threshold || layer.has_other_edges || layer.synapses.empty() ||
      !std::ranges::all_of(layer.synapses, &ChipSynapse::keeps_shape))
    return;
  const auto larger = [](double a, double b) { return std::max(std::abs(a), std::abs(b)); };
  PerNeuron voltages = combined(*layer.given.firing.threshold, layer.given.firing.v_reset, larger);
  for (const PerNeuron& each : {starting_voltage(layer.given), drift_of(layer.given.dynamics)})
    voltages = combined(voltages, each, larger);
  const Tensor<double> by_neuron = each_value(voltages, layer.shape);
  const double unit = scaled_unit(layer);
  std::vector<double> factors(layer.shape[0]);
  for (i64 filter = 0; filter < layer.shape[0]; ++filter)
    factors[filter] =
        magnification(layer, filter, largest_magnitude(by_neuron.rows(filter, 1)), unit);
  if (std::ranges::max(factors) > 1) layer.magnify(std::move(factors));
}

bool fires_on_remnants(const ChipLayer& layer) {
  const auto& [dynamics, firing] = layer.given;
  const auto leaks = [](double decay) { return decay > 0 && decay < 1; };
  return firing.threshold && !firing.at_threshold && !layer.has_current() &&
         std::ranges::any_of(dynamics.decay.values(), leaks) &&
         std::ranges::any_of(layer.weights, [&](const ChipWeights& each) {
           return each.takes_spikes() &&
                  each.has(layer.exact_threshold / each.spike() / layer.gain);
         });
}

double stray_of_integrators(const ChipLayer& layer, double unit) {
  const Dynamics& own = layer.model.dynamics;
  if (layer.given.firing.threshold || std::isinf(memory_of(own.decay))) return 0;
  const double size =
      layer.range ? *layer.range * range_factor(layer) : usual_share * room_for(layer).voltage;
  return size > 0 ? leak_error(own, memory_of(own.decay)) * memory_of(own.decay) * unit / size : 0;
}

double scaled_unit(const ChipLayer& layer) {
  const double roomy = unit_with_room(layer, calibrated_room);
  return stray_of_integrators(layer, roomy) > costly_stray ? unit_with_room(layer, tight_room)
                                                           : roomy;
}

}  // namespace bitspike::detail
