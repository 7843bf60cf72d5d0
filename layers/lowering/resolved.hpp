// Each layer as it is built. Whatever describes, checks or emits hardware reads this, and works out
// no width, scale or seed again. Steps are only the simulator's way to its bits.
#pragma once

#include <functional>
#include <map>

#include "bitspike/layers/design/design.hpp"
#include "bitspike/layers/equations/equations.hpp"
#include "bitspike/layers/grid.hpp"
#include "bitspike/layers/lowering/parts.hpp"
#include "bitspike/layers/lowering/value.hpp"
#include "bitspike/layers/neurons/widths.hpp"

namespace bitspike::detail {

/// How a quantised layer takes its inputs: `range` lies `top` levels above 0.
struct ResolvedInputs {
  double range;
  i32 top;
  std::optional<float> factor = {};  ///< the levels in one unit, if it is given reals
  bool are_spikes = false;
  std::vector<float> channel_ranges = {};  ///< if each has its own, of which `range` is the largest
  std::optional<Grid> grid = {};           ///< if the network's own levels decide the range
};

struct ResolvedWeights {
  /// (filters, group channels, kh, kw), with any stored faults. Empty for given streams.
  Tensor<i32> levels;
  std::vector<float> scales;  ///< what each filter's top level stands for
  Word word = {};
  i32 one = 0, zero = 0;     ///< the levels that stand for the scale, and for 0
  LevelWeights making = {};  ///< how those of an open layer will be made
  /// Under a chip's design: by which each filter, with its bias, was multiplied.
  std::vector<double> factors = {};
};

/// The shift registers that make one operand's streams.
struct ResolvedLfsr {
  i64 taps;  ///< tap k is bit k - 1
  Word word;
  /// What each stream's register holds in cycle 0 of the samples with these indices.
  std::function<Tensor<i32>(const std::vector<i64>& samples)> seeds;
};

struct ResolvedNeurons {
  struct Constant {
    std::string name;
    PerNeuron levels;
    Word word;
  };
  double input_unit, voltage_unit;
  std::optional<double> current_unit = {};
  std::vector<Constant> constants = {};
};

struct ResolvedLayer {
  std::string name;
  Shape input_shape = {}, weight_shape = {};
  Value input = {}, output = {};  ///< the first is the sum of its edges
  /// Of a layer that has a design of its own, with its generators chosen.
  std::optional<Arithmetic> arithmetic = {};
  bool passes_streams = false;
  std::optional<AnyBlock> block = {};  ///< in its place, or behind its adder
  bool is_absorbed = false;  ///< whether the dense or convolution layer before does its work
  /// The range that streams are made to on their way to it, if they arrive with another.
  std::optional<double> asked_range = {};
  /// Of a layer that a batch norm could be folded into; and of a batch norm that is.
  std::optional<bool> folds_batch_norm = {};
  std::optional<std::string> folded_into = {};

  std::optional<ResolvedInputs> inputs = {};
  std::vector<ResolvedInputs> operands = {};  ///< in their place, of a product
  std::optional<ResolvedWeights> weights = {};
  std::function<Streams()> weight_streams = {};  ///< of a stochastic layer
  /// Of a MUX: as `Wiring` has them.
  std::vector<i64> selected = {};
  std::optional<ResolvedLfsr> input_lfsr = {}, weight_lfsr = {};
  /// By filter: its real output is its sum times the first, plus the second.
  std::vector<double> sum_units = {};
  Tensor<float> sum_bias = {};
  /// From its sums to the next layer's levels, or to reals.
  std::optional<LevelScale> to_levels = {};
  std::optional<RealScale> to_reals = {};
  double largest_level = 0;  ///< that `to_levels` can give, before it saturates
  /// Of integer neurons or of counter-adders, with the widths filled in.
  std::optional<NeuronFormat> registers = {};
  std::optional<ResolvedNeurons> neurons = {};
  std::optional<double> voltage_range = {};  ///< of integer neurons that have a range
  std::vector<float> variable_ranges = {};   ///< in its place, of neurons that are equations
  /// Of equations in integers: each input and variable, and the levels of those that start off 0.
  std::map<std::string, VariableFormat> variables = {};
  std::map<std::string, PerNeuron> first_values = {};

  /// With those that only serve a recording, which nothing else reads.
  std::vector<Part> parts = {};
  std::map<std::string, Word> signals = {};  ///< those that can be recorded
};

/// A constant of each filter or neuron, which hardware keeps beside the weights.
struct Memory {
  std::string name;
  Word word;
  Field values;
  bool by_filter;
};
std::vector<Memory> memories_of(const ResolvedLayer& layer);

/// As docs/traces.md specifies it.
Fields to_fields(const ResolvedLayer& layer);
/// In one line.
std::string describe(const ResolvedLayer& layer);

}  // namespace bitspike::detail
