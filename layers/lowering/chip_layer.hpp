// A layer of neurons and its synapses, with the decays and the gains that a chip can have.
#pragma once

#include "bitspike/layers/lowering/chip_fit.hpp"

namespace bitspike::detail {

/// A swing of so many levels loses nothing that matters if its threshold or its inputs are rounded.
constexpr double fine_swing = 256;

struct ChipLayer {
  ChipLayer(const NeuronModel& asked, Shape of_neurons, const Placement& neurons,
            std::vector<ChipSynapse> driving, bool with_other_edges);

  /// The chip has no gains. The largest goes into the units, and each neuron's share of it into
  /// its weights.
  void share_gains();
  /// A shift can move a current's decay far. Its gain then makes up for that, so that a spike adds
  /// as much to the voltage over time. A voltage gets no such gain, since firing cuts its leak
  /// short.
  void keep_charges();
  /// Multiplies each filter's weights, and the voltages of its neurons, by its factor.
  void magnify(std::vector<double> factors);

  bool has_current() const { return given.dynamics.current_decay.has_value(); }
  double swing() const { return least_swing(given, given.firing.threshold ? std::nullopt : range); }
  double top() const { return largest_level(chip->format.bits.value()); }
  /// Among the parameters.
  double largest_voltage() const;
  /// With the biases, in the units of the voltage.
  double largest_weight() const;
  /// What a mantissa of 1 stands for without a shift, where a level of the input does for `input`.
  double mantissa_unit(const ChipWeights& of, double input) const;
  /// Whether they are mantissas as they are, where a level of the voltage is `unit`.
  bool holds_weights(double unit) const;
  /// The share of its mantissas that the largest weight fills, in that unit and without a shift.
  double filling(double unit) const;

  const ChipTraits* chip;
  NeuronModel given;
  NeuronModel model;  ///< with the chip's decays and gains
  Shape shape;
  std::optional<float> range;  ///< of its current or its integrators
  std::vector<ChipSynapse> synapses;
  bool has_other_edges;
  double exact_threshold;            ///< the largest, before any is magnified
  std::vector<ChipWeights> weights;  ///< for each synapse
  double gain = 1;                   ///< from the input to the voltage
  bool has_multipliers = false;      ///< for gains that no weights can take
  std::vector<double> magnifications = {1};

 private:
  void round_decays();

  PerNeuron current_gain_ = 1;  ///< of a current that leaks at once, before it is shared
};

bool is_uniform(const PerNeuron& of);

}  // namespace bitspike::detail
