// What a layer of neurons does in one step, as plain values.
#pragma once

#include <optional>
#include <string>

#include "bitspike/layers/neurons/per_neuron.hpp"

namespace bitspike {

/// NIR's equations: tau_syn di/dt = -i + w_in x, and tau dv/dt = (v_leak - v) + r i. Without
/// `tau_syn`, i is the input x. Without `tau`, nothing leaks: dv/dt = r i.
struct TimeConstants {
  double dt;
  std::optional<PerNeuron> tau = {};
  PerNeuron r = 1;
  PerNeuron v_leak = 0;
  std::optional<PerNeuron> tau_syn = {};
  PerNeuron w_in = 1;
};

/// In each step, i = current_decay i + current_gain x, or i = x without a `current_decay`. Then
/// v = decay v + gain i + (1 - decay) v_leak. Decays are from 0 to 1.
struct Dynamics {
  PerNeuron decay = 1;
  PerNeuron gain = 1;
  PerNeuron v_leak = 0;
  std::optional<PerNeuron> current_decay = {};
  PerNeuron current_gain = 1;
  /// The voltage before the first step. By default, `Firing::start` decides.
  std::optional<PerNeuron> v_initial = {};

  /// By forward Euler.
  static Dynamics of(const TimeConstants& constants);
};

enum class Reset {
  Value,             ///< to `v_reset`
  Subtract,          ///< by the threshold, for each spike
  SubtractNextStep,  ///< the same, but after the next step's decay
};

/// Where a neuron without a `v_initial` starts.
enum class StartingVoltage {
  Rest,   ///< at `v_leak`, unless it would fire there: then at `v_reset`
  Leak,   ///< at `v_leak`, unless nothing leaks: then at `v_reset`
  Reset,  ///< at `v_reset`
  Zero,
};

struct Firing {
  /// Without one, the neurons are integrators, and their output is their voltage.
  std::optional<PerNeuron> threshold = 1;
  Reset reset = Reset::Value;
  PerNeuron v_reset = 0;
  bool at_threshold = false;    ///< whether it fires on reaching the threshold, and not only above
  std::int64_t max_spikes = 1;  ///< in one step: one for each threshold that the voltage holds
  std::optional<PerNeuron> v_floor = {};
  PerNeuron refractory = 0;  ///< the steps after a spike for which the voltage stands still
  StartingVoltage start = StartingVoltage::Rest;

  /// The conventions of "snntorch", "norse", "sinabs", "rockpool" or "spikingjelly".
  static Firing preset(const std::string& tool, const PerNeuron& threshold = 1);
};

/// A duration as a number of steps. Refuses one that lies between two.
PerNeuron whole_steps(const PerNeuron& duration, double dt);

namespace detail {

inline constexpr std::int64_t most_spikes = 32767;

struct NeuronModel {
  Dynamics dynamics;
  Firing firing;
};

/// Checked, and rounded to float32.
NeuronModel validated(NeuronModel model);

/// Its `v_initial`, or else what `Firing::start` makes of the other parameters.
PerNeuron starting_voltage(const NeuronModel& model);

/// The voltage that a step adds whatever the input.
PerNeuron drift_of(const Dynamics& dynamics);

Fields to_fields(const NeuronModel& model);
/// What is missing comes from the field "preset", or else from the defaults. But `v_initial`
/// is 0, as files of format 1 mean it, unless there is a preset. It may be a word for its rule.
NeuronModel neuron_model_from(const Fields& fields);

}  // namespace detail
}  // namespace bitspike
