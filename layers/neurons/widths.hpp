// The widths and units that suit a layer of neurons. docs/arithmetic.md states the rules.
#pragma once

#include "bitspike/layers/neurons/format.hpp"
#include "bitspike/layers/neurons/model.hpp"

namespace bitspike::detail {

/// What one level of each quantity stands for.
struct NeuronUnits {
  double input, current, voltage;
};

double largest_level(i64 bits);

/// The level of a counter-adder's threshold.
i32 threshold_level(const NeuronFormat& format);

/// With `bits` and `coefficient_bits` filled in, and with a unit if `bits` was not given.
NeuronFormat chosen_format(const NeuronModel& model, NeuronFormat format,
                           std::optional<float> range);
/// The same for a counter-adder, in a design that streams for `length` cycles.
NeuronFormat chosen_format(i64 length, NeuronFormat format);

/// A format without a width or a unit counts as one of 16 bits.
NeuronUnits neuron_units(const NeuronModel& model, const NeuronFormat& format,
                         std::optional<float> range);

/// An input, in levels, that overflows the state of any of the neurons, whatever that held.
double overflowing_input(const NeuronModel& model, const NeuronFormat& format,
                         std::optional<float> range);

/// What to tell the user if rounding in a chosen format is enough to change how the neurons fire.
std::optional<std::string> stall_warning(const NeuronModel& model, const NeuronFormat& format,
                                         std::optional<float> range);

}  // namespace bitspike::detail
