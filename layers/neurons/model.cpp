#include "bitspike/layers/neurons/model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bitspike/core/float_mode.hpp"

namespace bitspike {

using namespace detail;

namespace {

constexpr std::int64_t longest_refractory = 1'000'000'000;
/// Files hold times in float32, which is this far from the decimal that was meant.
constexpr double time_tolerance = 1e-6;

const std::map<std::string, Reset> resets{{"value", Reset::Value},
                                          {"subtract", Reset::Subtract},
                                          {"subtract_next_step", Reset::SubtractNextStep}};

const std::map<std::string, StartingVoltage> starts{{"rest", StartingVoltage::Rest},
                                                    {"v_leak", StartingVoltage::Leak},
                                                    {"v_reset", StartingVoltage::Reset}};

bool all_are(const PerNeuron& of, double value) {
  return std::ranges::all_of(of.values(), [&](double each) { return each == value; });
}

void require_dt(double dt) {
  if (!(dt > 0 && std::isfinite(dt))) fail("dt must be positive and finite, not ", dt);
}

/// dt / tau
PerNeuron leak_of(const char* name, const PerNeuron& tau, double dt) {
  require_each(name, tau, text("at least dt, ", dt, ", or forward Euler overshoots"),
               [&](double each) { return each >= dt * (1 - time_tolerance); });
  return mapped(tau, [&](double each) { return dt / each; });
}

PerNeuron decay_of(const PerNeuron& leak) {
  return mapped(leak, [](double each) { return std::max(1 - each, 0.0); });
}

/// Calls `visit(name, value)` for each number of the model that is kept as a float32.
template <class Model, class Visit>
void for_each_real(Model& model, const Visit& visit) {
  auto& [dynamics, firing] = model;
  visit("decay", dynamics.decay);
  visit("gain", dynamics.gain);
  visit("v_leak", dynamics.v_leak);
  visit("v_reset", firing.v_reset);
  if (dynamics.current_decay) {
    visit("current_decay", *dynamics.current_decay);
    visit("current_gain", dynamics.current_gain);
  }
  if (dynamics.v_initial) visit("v_initial", *dynamics.v_initial);
  if (firing.threshold) visit("threshold", *firing.threshold);
  if (firing.v_floor) visit("v_floor", *firing.v_floor);
}

void require_valid(const Dynamics& dynamics) {
  const auto fraction = [](double decay) { return decay >= 0 && decay <= 1; };
  require_each("decay", dynamics.decay, "from 0 to 1", fraction);
  require_each("current_decay", dynamics.current_decay.value_or(0), "from 0 to 1", fraction);
  if (!dynamics.current_decay && !all_are(dynamics.current_gain, 1)) {
    fail("current_gain, or w_in, needs a synaptic current: give current_decay, or tau_syn");
  }
  if (all_are(dynamics.decay, 1) && !all_are(dynamics.v_leak, 0)) {
    fail("v_leak needs a leak: give a decay below 1, or tau");
  }
}

void require_valid(const Firing& firing) {
  require_between("max_spikes", firing.max_spikes, 1, most_spikes);
  require_steps("refractory", firing.refractory, longest_refractory);
  const bool counts_thresholds = firing.reset != Reset::Value || firing.max_spikes > 1;
  if (!firing.threshold) {
    if (counts_thresholds || firing.at_threshold || !all_are(firing.v_reset, 0) ||
        !all_are(firing.refractory, 0)) {
      fail(
          "without a threshold nothing fires, so it takes no reset, firing rule or refractory "
          "time");
    }
  } else if (counts_thresholds) {
    require_each("threshold", *firing.threshold,
                 "positive where it is subtracted, or fires several spikes",
                 [](double each) { return each > 0; });
  }
  if (firing.reset != Reset::Value && !all_are(firing.v_reset, 0)) {
    fail("v_reset is for reset='value'; a reset that subtracts has no use for it");
  }
}

/// `chosen` where `condition` is not zero, and `otherwise` elsewhere.
PerNeuron where(const PerNeuron& condition, const PerNeuron& chosen, const PerNeuron& otherwise) {
  if (all_are(condition, 0)) return otherwise;
  if (all_are(condition, 1)) return chosen;
  return combined(
      combined(condition, chosen, [](double on, double v) { return on != 0 ? v : 0; }),
      combined(condition, otherwise, [](double on, double v) { return on != 0 ? 0 : v; }),
      std::plus());
}

}  // namespace

PerNeuron detail::starting_voltage(const NeuronModel& model) {
  const Dynamics& dynamics = model.dynamics;
  const Firing& firing = model.firing;
  if (dynamics.v_initial) return *dynamics.v_initial;
  if (firing.start == StartingVoltage::Zero) return 0;
  if (firing.start == StartingVoltage::Reset) return firing.v_reset;
  if (all_are(dynamics.v_leak, 0) && all_are(firing.v_reset, 0)) return 0;
  if (firing.start == StartingVoltage::Leak) {
    const PerNeuron keeps_all = mapped(dynamics.decay, [](double each) { return each == 1; });
    return where(keeps_all, firing.v_reset, dynamics.v_leak);
  }
  if (!firing.threshold) return dynamics.v_leak;
  const auto fires = [&](double v, double at) { return firing.at_threshold ? v >= at : v > at; };
  return where(combined(dynamics.v_leak, *firing.threshold, fires), firing.v_reset,
               dynamics.v_leak);
}

Dynamics Dynamics::of(const TimeConstants& constants) {
  const StandardFloatMode mode;
  const auto& [dt, tau, r, v_leak, tau_syn, w_in] = constants;
  require_dt(dt);
  const PerNeuron leak = tau ? leak_of("tau", *tau, dt) : 0;
  Dynamics dynamics{
      decay_of(leak), combined(tau ? leak : dt, r, std::multiplies()), v_leak, {}, w_in};
  if (tau_syn) {
    const PerNeuron current_leak = leak_of("tau_syn", *tau_syn, dt);
    dynamics.current_decay = decay_of(current_leak);
    dynamics.current_gain = combined(current_leak, w_in, std::multiplies());
  }
  return dynamics;
}

PerNeuron whole_steps(const PerNeuron& duration, double dt) {
  const StandardFloatMode mode;
  require_dt(dt);
  require_each("a duration", duration, text("a whole number of steps of ", dt), [&](double each) {
    const double steps = each / dt;
    return std::abs(steps - std::rint(steps)) <= time_tolerance * steps;
  });
  return mapped(duration, [&](double each) { return std::rint(each / dt); });
}

NeuronModel detail::validated(NeuronModel model) {
  const StandardFloatMode mode;
  for_each_real(model, [](const char* name, PerNeuron& values) {
    require_each(name, values, "finite in float32",
                 [](double each) { return std::abs(each) <= std::numeric_limits<float>::max(); });
    values = mapped(values, [](double each) { return static_cast<float>(each); });
  });
  require_valid(model.dynamics);
  require_valid(model.firing);
  return model;
}

PerNeuron detail::drift_of(const Dynamics& dynamics) {
  return combined(dynamics.decay, dynamics.v_leak,
                  [](double decay, double rest) { return (1 - decay) * rest + 0.0; });
}

Fields detail::to_fields(const NeuronModel& model) {
  const Firing& firing = model.firing;
  Fields fields{{{"refractory", to_field<i32>(firing.refractory)}, {"v_initial", 0.0}}};
  if (firing.start != StartingVoltage::Zero)
    fields.values["v_initial"] = word_for(firing.start, starts);
  for_each_real(model, [&](const char* name, const PerNeuron& values) {
    fields.values[name] = to_field<float>(values);
  });
  if (!firing.threshold) return fields;
  fields.values["reset"] = word_for(firing.reset, resets);
  fields.values["fires"] = firing.at_threshold ? "at" : "above";
  fields.values["max_spikes"] = firing.max_spikes;
  return fields;
}

NeuronModel detail::neuron_model_from(const Fields& fields) {
  const auto find = [&](const char* name) { return find_per_neuron(fields, name); };
  NeuronModel model{
      {find("decay").value_or(1), find("gain").value_or(1), find("v_leak").value_or(0),
       find("current_decay"), find("current_gain").value_or(1)},
      {find("threshold")}};
  Firing& firing = model.firing;
  firing.start = StartingVoltage::Zero;
  if (const auto tool = fields.find<std::string>("preset")) {
    const Firing preset = Firing::preset(*tool, firing.threshold.value_or(1));
    if (firing.threshold) firing = preset;
    firing.start = preset.start;
  }
  const auto given = fields.values.find("v_initial");
  if (given != fields.values.end() && std::holds_alternative<std::string>(given->second)) {
    firing.start = chosen(fields, "v_initial", starts, firing.start);
  } else {
    model.dynamics.v_initial = find("v_initial");
  }
  firing.reset = chosen(fields, "reset", resets, firing.reset);
  if (const auto fires = fields.find<std::string>("fires")) {
    firing.at_threshold = choose<bool>("fires", *fires, {{"above", false}, {"at", true}});
  }
  if (const auto floor = find("v_floor")) firing.v_floor = floor;
  if (all_are(firing.v_floor.value_or(0), -std::numeric_limits<double>::infinity()))
    firing.v_floor.reset();
  firing.max_spikes = fields.find<i64>("max_spikes").value_or(firing.max_spikes);
  firing.v_reset = find("v_reset").value_or(0);
  firing.refractory = find("refractory").value_or(0);
  return model;
}

// How the neurons of other tools start and fire, by their defaults.

Firing Firing::preset(const std::string& tool, const PerNeuron& threshold) {
  const Firing rockpool{.threshold = threshold,
                        .reset = Reset::Subtract,
                        .at_threshold = true,
                        .max_spikes = most_spikes,
                        .start = StartingVoltage::Zero};
  Firing sinabs = rockpool;
  sinabs.v_floor = mapped(threshold, std::negate());
  return choose<Firing>(
      "preset", tool,
      {{"norse", {.threshold = threshold, .start = StartingVoltage::Leak}},
       {"snntorch",
        {.threshold = threshold, .reset = Reset::SubtractNextStep, .start = StartingVoltage::Zero}},
       {"spikingjelly",
        {.threshold = threshold, .at_threshold = true, .start = StartingVoltage::Reset}},
       {"rockpool", rockpool},
       {"sinabs", sinabs}});
}

}  // namespace bitspike
