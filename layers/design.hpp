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

using Arithmetic = std::variant<Float, Stochastic>;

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

bool folds_batch_norm(const Arithmetic& arithmetic);

/// With every default filled in.
Fields to_fields(const Arithmetic& arithmetic);
Arithmetic arithmetic_from(const Fields& fields);
std::string describe(const Arithmetic& arithmetic);

}  // namespace detail
}  // namespace bitspike
