// In which arithmetic a network is built.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "bitspike/bitstream/generators.hpp"

namespace bitspike {

/// float32 throughout.
struct Float {};

/// Split-unipolar streams of `length` cycles, multiplied by AND and counted exactly.
struct Stochastic {
  std::int64_t length = 0;
  Generator inputs = Sobol{1};
  Generator weights = Sobol{2};
  /// Whether a batch norm that alone reads the layer becomes part of its weights and bias.
  bool fold_batch_norm = true;
};

/// What a full accumulator does with the next product.
enum class Overflow { Saturate, Wrap };

/// Symmetric signed integers of 2 to 16 bits, with a scale for each filter's weights.
struct Fixed {
  std::int64_t bits = 8;
  std::optional<std::int64_t> weight_bits = {}, activation_bits = {};  ///< `bits` by default
  /// 2 to 62. By default, wide enough for any sum.
  std::optional<std::int64_t> accumulator_bits = {};
  Overflow overflow = Overflow::Saturate;
  bool fold_batch_norm = true;
};

using Arithmetic = std::variant<Float, Fixed, Stochastic>;

/// One arithmetic for the network, and others for the dense and convolution layers named.
struct Design {
  template <std::convertible_to<Arithmetic> Base>
  Design(const Base& for_network, std::map<std::string, Arithmetic> for_layers = {})
      : base(for_network), layers(std::move(for_layers)) {}

  const Arithmetic& of(const std::string& layer) const {
    const auto found = layers.find(layer);
    return found == layers.end() ? base : found->second;
  }

  Arithmetic base;
  std::map<std::string, Arithmetic> layers;
};

namespace detail {

void validate(const Arithmetic& arithmetic);

constexpr i32 symmetric_top(i64 bits) { return (i32{1} << (bits - 1)) - 1; }

/// The largest level of a layer's inputs, or none if it takes reals.
std::optional<i32> input_top(const Arithmetic& arithmetic);

bool folds_batch_norm(const Arithmetic& arithmetic);

/// With every default filled in.
Fields to_fields(const Arithmetic& arithmetic);
Arithmetic arithmetic_from(const Fields& fields);
std::string describe(const Arithmetic& arithmetic);

}  // namespace detail
}  // namespace bitspike
