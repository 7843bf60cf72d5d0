// How far the weights of a chip's synapses can drive the state of its neurons.
#pragma once

#include "bitspike/layers/lowering/chip_layer.hpp"

namespace bitspike::detail {

/// The most that a layer's state can reach, if all inputs of one sign are active in every step.
/// Each is in the units of the voltage, and infinite if nothing leaks.
struct ChipRoom {
  double current = 0;   ///< or else the sum of a step, if no neuron before it fires twice in one
  double in_burst = 0;  ///< the same, after a step in which each fires its most
  double voltage = 0;   ///< of an integrator, whose output it is

  ChipRoom at_most(double seen) const {
    return {std::min(current, seen), std::min(in_burst, seen), std::min(voltage, seen)};
  }
  double steady() const { return std::max(current, voltage); }
};

ChipRoom room_for(const ChipLayer& layer);

/// Adds each filter's sums times `factor` to its own total, or else the largest to the only one.
void add_sums(const std::vector<SignedSums>& by_filter, double factor,
              std::vector<SignedSums>& totals);

/// The levels that the chip's leaks take from a voltage in a step, beyond their due. A current
/// counts for `longest` steps at most.
double leak_error(const Dynamics& dynamics, double longest);

/// For how many steps a state adds up its inputs, at the slowest of these decays.
double memory_of(const PerNeuron& decay, double most = std::numeric_limits<double>::infinity());

}  // namespace bitspike::detail
