// Wires a layer's multipliers and adders into one `GateConv`.
#pragma once

#include "bitspike/bitstream/adders.hpp"
#include "bitspike/bitstream/blocks.hpp"

namespace bitspike::detail {

struct Gates {
  Convolution shape;
  i64 length;
  Coding coding;
  int input_rails;
  /// Makes the weights' streams: (filters, kh, kw, group channels, the coding's rails, words).
  std::function<Tensor<u64>()> weights;
  bool conditional;
  Adder adder;
  Tensor<u64> bias = {};  ///< for a counter-adder: (filters, the coding's rails, words), or empty
  int node = 0;
  /// Unless empty, the same weights as levels. Then their streams have no limit.
  std::function<GeneratedWeights()> generated = {};
  /// In place of the coding's. Any second rail of the inputs stands for their complement.
  std::optional<blocks::TruthTable> gate = {};
};

struct Wiring {
  /// With a filter for each rail of each of the layer's.
  GateConv step;
  i64 scale = 1;  ///< how many products' ones a one of an adder stands for
  /// For each output pixel, the number of bits whose ones an adder counts.
  std::vector<i32> bits = {};
  /// Of a MUX: for each cycle and group, the product that it passes, counted in (kh, kw, channels).
  /// Past the last product that is -1.
  std::vector<i64> selected = {};
  i64 worth = 1;  ///< how many of those bits a one counts for

  /// The sum that the largest input times the largest weight gives.
  double full_count() const {
    return static_cast<double>(step.length) / static_cast<double>(scale);
  }
};

constexpr int rails_of(Coding coding) { return coding == Coding::SplitUnipolar ? 2 : 1; }

/// A cycle's signed count is this times the adder's ones, less its pixel's offset.
i32 count_factor(const Wiring& wiring, Coding coding);
std::vector<i32> cycle_offsets(const Wiring& wiring, Coding coding);

/// Whether `wire` takes a layer of this size.
bool can_wire(const Convolution& shape, i64 length);
Wiring wire(const Gates& gates);

/// Refuses weights that are too many for their streams to exist all at once.
void require_room_for_streams(const Convolution& shape, i64 length);

/// The index in (rows, channels, pixels) of an element of (rows, pixels, channels).
constexpr i64 channel_major_index(i64 element, i64 pixels, i64 channels) {
  return (element / (pixels * channels) * channels + element % channels) * pixels +
         element / channels % pixels;
}
/// That of each element.
std::vector<i64> channel_major_indices(i64 rows, i64 pixels, i64 channels);

/// (rails, filters, group channels, kh, kw, words) -> the order of `Gates::weights`.
Tensor<u64> wired_order(const Tensor<u64>& words, const Convolution& shape, int rails);
/// The other way, as (rails * weights, words).
Tensor<u64> public_order(const Tensor<u64>& words, const Convolution& shape, int rails);

}  // namespace bitspike::detail
