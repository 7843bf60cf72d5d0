#include "bitspike/layers/lowering/chip_misfits.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/layers/lowering/chip_scale.hpp"

namespace bitspike::detail {
namespace {

/// With fewer levels in a swing, a leak of whole ones is nothing like the network's.
constexpr double coarse_swing = 8;
/// Few inputs are silent for more steps than this.
constexpr double usual_silence = 32;

using Misfits = std::vector<std::string>;

void report_decays(const ChipLayer& layer, Misfits& misfits) {
  const Dynamics& given = layer.given.dynamics;
  if (const auto warning = leak_warning(given, layer.chip->format)) misfits.push_back(*warning);
  if (layer.chip->adds_first && given.current_decay &&
      std::ranges::min(given.current_decay->values()) < 0.25 &&
      std::ranges::min(layer.model.dynamics.current_decay.value().values()) > 0)
    misfits.emplace_back(
        "its current_decay is below 0.25, but the chip's current keeps at least half of itself");
}

void report_own_unit(const ChipLayer& layer, const OwnUnit& own, Misfits& misfits) {
  if (own.drops_gain)
    misfits.emplace_back(
        "its current_gain is 1, but the chip's current leaks after its input is added, so "
        "current_gain acts as if it were current_decay");
  if (own.is_small)
    misfits.push_back(
        text("its weights and thresholds are taken as the chip's own integers, but are so small "
             "that leaks in whole levels differ much from Float's (if they are not meant so, "
             "multiply both by ",
             std::ldexp(1, std::ilogb(1 / layer.filling(own.voltage))), ")"));
}

void report_magnifications(const ChipLayer& layer, Misfits& misfits) {
  const std::vector<double>& factors = layer.magnifications;
  const auto count = std::ranges::count_if(factors, [](double each) { return each > 1; });
  if (count == 0) return;
  misfits.push_back(
      text("the weights of ", count, " of its ", factors.size(),
           " filters are too small for the layer's one shift, so their thresholds and "
           "recorded states are scaled with them, by up to ",
           std::ranges::max(factors)));
}

void report_overflows(const ChipLayer& layer, double unit, Misfits& misfits) {
  const auto beyond = [&](const char* what, double most, const char* outcome) {
    if (std::rint(most / unit) <= layer.top()) return;
    misfits.push_back(
        text("its ", what, " can reach ", std::ceil(10 * most / unit / layer.top()) / 10,
             " times what the chip's ", layer.chip->format.bits.value(), " bits hold, and then ",
             outcome, " (calibration would give it the room that typical inputs need)"));
  };
  const ChipRoom needed = needed_room(layer, 1);
  if (layer.has_current())
    beyond("current", needed.current, layer.chip->current_wraps ? "wraps" : "saturates");
  beyond("voltage", needed.voltage, "saturates");
}

void report_whole_leaks(const ChipLayer& layer, double unit, Misfits& misfits) {
  // A typical voltage is about half of the range.
  if (const double stray = stray_of_integrators(layer, unit); stray > tolerated_error / 2)
    misfits.push_back(text("its leaks take whole levels, which over time can move a voltage by ",
                           std::min(std::rint(100 * stray), 100.0), "% of its range",
                           layer.range ? "" : " (calibration may give it finer ones)"));
  if (!layer.given.firing.threshold) return;
  const double levels = layer.swing() / unit;
  const auto [fastest, slowest] = std::ranges::minmax(layer.model.dynamics.decay.values());
  if (levels < coarse_swing && fastest < 1)
    misfits.push_back(text("its threshold is only ", std::rint(levels),
                           " levels, but the chip's leak takes whole ones"));
  if (fires_on_remnants(layer) && levels * std::pow(slowest, usual_silence) < 1)
    misfits.emplace_back(
        "a weight equals its threshold, so it fires on any remnant of an earlier spike, which the "
        "chip's integers lose sooner than Float does");
}

void report_thresholds(const PerNeuron& given, const PerNeuron& held, double tolerance,
                       Misfits& misfits) {
  for (i64 i = 0; i < held.values().size(); ++i) {
    const double before = given.values()[i], after = held.values()[i];
    if (std::abs(after - before) <= tolerance * std::abs(before)) continue;
    misfits.push_back(text("a threshold of ", before, " becomes ", after));
    return;
  }
}

void report_weights(const ChipLayer& layer, const ChipWeights& weights,
                    const std::optional<OwnUnit>& own) {
  if (layer.has_current() && weights.largest_bias() > 0)
    weights.report(
        "its bias enters a current, but the chip's enters the voltage (the layer's own rule is "
        "kept)");
  if ((own && own->stays) || weights.largest() <= 2 || !weights.are_whole()) return;
  weights.report(text("its weights are whole, but ",
                      own ? "too small for the chip's rounding, and weight_levels does not say "
                            "that they are its own"
                          : "the chip does not hold them and their thresholds as they are",
                      ", so they are scaled"));
}

}  // namespace

void report_misfits(const ChipLayer& layer, const std::optional<OwnUnit>& own, Placement& neurons) {
  Misfits& misfits = neurons.misfits;
  const FittedNeurons& fitted = neurons.fitted_neurons.value();
  const double unit = fitted.units.voltage;
  const bool is_as_given = own && own->stays;
  report_decays(layer, misfits);
  if (own) report_own_unit(layer, *own, misfits);
  report_magnifications(layer, misfits);
  if (layer.has_multipliers)
    misfits.emplace_back(
        "its gains differ in a way that no weights can take, so they stay as multipliers");
  if (!is_as_given) {
    report_overflows(layer, unit, misfits);
    report_whole_leaks(layer, unit, misfits);
  }
  for (const ChipWeights& each : layer.weights) report_weights(layer, each, own);
  const auto& threshold = layer.given.firing.threshold;
  if (!threshold) return;
  report_thresholds(*threshold, fitted.model.firing.threshold.value(),
                    is_as_given ? 0x1p-20 : tolerated_error, misfits);
}

}  // namespace bitspike::detail
