// Generators are plain values. Cycle t of a stream is one if the generator's r[t] < level.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "bitspike/core/fields.hpp"
#include "bitspike/core/steps/source.hpp"

namespace bitspike {

/// Which streams of an operand have one generator between them.
enum class Per {
  Layer,   ///< all
  Input,   ///< those at one input of the neurons, or at one place on the last axis
  Stream,  ///< none
};

/// How an operand's generators differ, and what becomes of their numbers. They are numbered
/// row-major.
struct Sharing {
  /// By default each stream has its own if they differ, as Philox's do, and else all share one.
  std::optional<Per> per = {};
  std::int64_t delay = 0;     ///< generator g runs g times so many cycles behind the first
  std::int64_t rotation = 0;  ///< its numbers are turned g times so many bits towards the top
  std::int64_t skip = 0;      ///< the cycles that all have run before the first
  bool restart = true;        ///< false runs on: sample s starts s lengths later
  std::int64_t xor_mask = 0;  ///< the bits of each number that are inverted, before any rotation
};

/// One dimension (1 to 32) of the unscrambled Sobol sequence.
struct Sobol {
  std::int64_t dimension = 1;
  std::optional<std::int64_t> bits = {};  ///< ceil(log2(length)) by default
  Sharing sharing = {};
};

/// The digits of the cycle's number in `base` (2 to 251), mirrored at the point.
struct Halton {
  std::int64_t base = 2;
  std::optional<std::int64_t> bits = {};  ///< as Sobol's
  Sharing sharing = {};
};

/// Rises evenly over the length, so that a stream's ones come first: a thermometer code.
struct Ramp {
  std::optional<std::int64_t> bits = {};  ///< as Sobol's
  Sharing sharing = {};
};

/// One period of any numbers.
struct Table {
  Tensor<std::int32_t> numbers;
  std::optional<std::int64_t> bits = {};  ///< by default, as many as the largest needs
  Sharing sharing = {};
};

/// Philox4x32-10: independent numbers for every generator, sample, layer and operand.
struct Philox {
  std::int64_t seed = 0;  ///< 0 to 2^32 - 1
  std::int64_t bits = 16;
  Sharing sharing = {};  ///< only `per` can be set
};

/// A linear-feedback shift register of 2 to 24 bits.
struct Lfsr {
  enum class Form {
    Fibonacci,  ///< shifts left, and feeds the XOR of its taps into the lowest bit
    Galois,     ///< shifts right, and XORs the bit that leaves into its taps
  };
  std::int64_t bits = 8;
  std::int64_t seed = 1;  ///< the first state
  Shape taps = {};        ///< counted from 1. By default, those of a maximal register
  Form form = Form::Fibonacci;
  bool with_zero = true;  ///< whether the state that a plain register lacks is put in
  std::optional<std::int64_t> compare_bits = {};  ///< how many of its top bits are compared
  /// In place of `seed`: one for each generator, or with `geo_seeds` those of GEO's rule.
  std::optional<Tensor<std::int32_t>> seeds = {};
  bool geo_seeds = false;
  Sharing sharing = {};
  /// Under GEO's rule, which weights of a filter have seeds that differ.
  enum class GeoSpan { Column, Filter, Tap } geo_span = GeoSpan::Column;
  /// Under GEO's rule, the seeds start again after so many channels.
  std::optional<std::int64_t> geo_channels = {};
};

/// In place of the generator of a layer's weights: their streams, as `Streams::words` gives them.
struct GivenStreams {
  Tensor<std::uint64_t> words;
  std::int64_t length;
};

/// In place of a generator of a design: the one that suits its length and adder, layer by layer.
struct Automatic {};

using Generator = std::variant<Sobol, Philox, Lfsr, Halton, Ramp, Table, GivenStreams, Automatic>;

namespace detail {

inline bool is_automatic(const Generator& generator) {
  return std::holds_alternative<Automatic>(generator);
}

void validate(const Generator& generator);
void validate_length(i64 length);

/// The same generator with its default width filled in. Refuses an XOR constant that is wider.
Generator resolved(Generator generator, i64 length, int least_bits = 0);
int width_of(const Generator& generator, i64 length);

/// With `per` filled in.
Sharing sharing_of(const Generator& generator);

/// Only what differs from the defaults, beside the width and the seed or dimension.
Fields to_fields(const Generator& generator);
Generator generator_from(const Fields& fields);
std::string describe(const Generator& generator);

}  // namespace detail
}  // namespace bitspike
