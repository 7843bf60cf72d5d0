// What is known of an integer in a neuron's equations, and how constants become such integers.
#pragma once

#include "bitspike/core/steps/expressions.hpp"
#include "bitspike/layers/neurons/per_neuron.hpp"

namespace bitspike::detail {

/// That of a variable whose unit nobody states.
inline constexpr int usual_exponent = -16;

/// Whole numbers from `low` to `high`, of which one stands for 2^`exponent`.
struct Scaled {
  /// Exponents that a value has from the variables in it, which say how far it may be rounded.
  struct Origin {
    int finest;                    ///< of their units
    int scale;                     ///< the same, moved by constant factors
    int grain;                     ///< below which it has only what constants have brought
    std::optional<int> size = {};  ///< of its magnitude, if a variable in it has a chosen format
  };

  int exponent = 0;
  double low = 0, high = 0;
  int value = Operation::none;
  std::optional<PerNeuron> levels = {};  ///< of a constant, in place of a value
  std::optional<Origin> origin = {};

  /// In steps of 2^`exponent`, or in coarser ones that hold the same.
  static Scaled constant(const PerNeuron& values, int exponent);
  /// For a number of few bits.
  static Scaled exactly(double number);
  /// For a constant that is added, compared or assigned. `finest` is as `FixedPoint` has it.
  static Scaled term(const PerNeuron& values, int finest);
  static Scaled factor(const PerNeuron& values);

  Scaled with_levels(const PerNeuron& own) const;
  double magnitude() const { return std::max(-low, high); }
  int bits() const;
};

/// That of a variable with this exponent.
Scaled::Origin origin_of_unit(int exponent);

/// The least n with 2^n >= magnitude.
int octave_above(double magnitude);

}  // namespace bitspike::detail
