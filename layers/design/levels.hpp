#pragma once

#include <optional>

#include "bitspike/core/fields.hpp"
#include "bitspike/core/rules/levels.h"

namespace bitspike {

/// How one operand of a layer becomes levels: a `Fixed` word, or what a stream's comparator sees.
struct Levels {
  /// Of the magnitude, or under bipolar coding of the signed value.
  enum class Rounding {
    Nearest = BS_ROUND_HALF_EVEN,
    HalfUp = BS_ROUND_HALF_UP,
    Floor = BS_ROUND_DOWN,
    Ceil = BS_ROUND_UP
  };
  /// What a stream of all ones stands for, or the top level of a word.
  enum class Scale {
    Channel,            ///< the largest magnitude of each filter's weights, or each channel's range
    ChannelPowerOfTwo,  ///< that, rounded up to a power of two
    Tensor,             ///< the largest of all weights, or the layer's input range
    PowerOfTwo,         ///< that, rounded up to a power of two
    None,               ///< 1
    Given,              ///< the numbers are the levels themselves
  };

  Rounding rounding = Rounding::Nearest;
  bool reaches_top = true;          ///< false stops at 2^n - 1, which is all that n bits hold
  std::optional<Scale> scale = {};  ///< by default `Channel` for weights, and `Tensor` for inputs
  /// If given (1 to 24), a value over its scale is first rounded to a multiple of 2^-grid_bits,
  /// half to even, and held below 1: as if it came from a register of a sign and so many bits.
  std::optional<std::int64_t> grid_bits = {};
  bool is_signed = true;  ///< false, for inputs, clips the negative ones to 0
  /// Progressive loading: a register of a sign and `grid_bits`, or else the generator's bits, gets
  /// `load_bits` at the start, and as many more every `load_cycles`, the highest first.
  std::optional<std::int64_t> load_bits = {};
  std::int64_t load_cycles = 1;
  /// For the weights of `Fixed`, in place of a scale: what one level stands for, in all filters or
  /// in each.
  std::vector<float> unit = {};

  bool operator==(const Levels&) const = default;
};

namespace detail {

void validate(const Levels& levels);

/// What all ones stand for, where `largest` is the largest magnitude.
float scale_for(const Levels& levels, float largest);
bool is_power_of_two(const Levels& levels);
bool depends_on_data(const Levels& levels);
/// Whether they, or what they stand for, are the user's.
bool are_given(const Levels& levels);
/// Whether it leaves the levels that a quantised network has as they are.
bool keeps_own_levels(const Levels& levels);
/// Whether a layer with such inputs must be given reals, since the layer before would round them
/// in the usual way.
bool rounds_own_inputs(const Levels& inputs);
bool is_by_channel(const Levels& weights);
bool has_channel_ranges(const Levels& inputs);
/// For each of the first cycles, how many low bits of a level of so many are still to be loaded.
Tensor<i32> missing_bits(const Levels& levels, int bits, i64 length);

/// Only what differs from the defaults.
Fields to_fields(const Levels& levels);
Levels levels_from(const Fields& fields);

}  // namespace detail
}  // namespace bitspike
