// In which arithmetic a network is built.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "bitspike/bitstream/adders.hpp"
#include "bitspike/bitstream/blocks.hpp"
#include "bitspike/layers/design/chips.hpp"
#include "bitspike/layers/design/faults.hpp"
#include "bitspike/layers/design/levels.hpp"
#include "bitspike/layers/design/link.hpp"
#include "bitspike/layers/neurons/format.hpp"

namespace bitspike {

/// float32 throughout.
struct Float {};

enum class Multiplier {
  Gate,         ///< AND, or XNOR under bipolar coding
  Conditional,  ///< UnarySim's: the weight's generator advances only in the cycles that use it
  /// BISC-MVM's: a down counter holds the weight, and meanwhile a MUX sends the input's bits, each
  /// half as often as the one above it. Both generators are a `Ramp`, which only gives the width.
  Counter,
  SignedCounter,  ///< the same on a word in two's complement, and not on a sign and a magnitude
};

/// Streams of `length` cycles.
struct Stochastic {
  std::int64_t length = 0;
  Generator inputs = Automatic{};
  Generator weights = Automatic{};
  /// Whether a batch norm that alone reads the layer becomes part of its weights and bias. By
  /// default it does, unless the adder is OR or can saturate, and the layer does not stream.
  std::optional<bool> fold_batch_norm = {};
  NeuronFormat state = {};
  /// Neighbouring layers that have this, and one length, pass streams to each other and not
  /// numbers.
  bool streaming = false;
  Coding coding = Coding::SplitUnipolar;
  Multiplier multiplier = Multiplier::Gate;
  Adder adder = adders::Exact{};
  Levels input_levels = {}, weight_levels = {};
  std::optional<Faults> faults = {};
  std::optional<blocks::TruthTable> gate = {};  ///< in place of AND or XNOR
  Link link = {};
  /// For the activations and pools behind the layer, by their name or else by their kind.
  std::map<std::string, AnyBlock> blocks = {};
  std::int64_t cycles_per_step = 1;  ///< in a network with neurons

  /// UnarySim's layer: the conditional multiplier and a counter-adder of that `scale`, with nothing
  /// else scaled. With `streaming`, its network: each adder's bits go on as they are.
  static Stochastic ugemm(std::int64_t length, Coding coding = Coding::Bipolar,
                          bool streaming = false, std::optional<std::int64_t> scale = {});
  /// GEO's layer: seeded LFSRs and OR, with nothing scaled. `accumulation` is its "1d_bin",
  /// "2d_bin", "z_bin", "yz_bin", "full_or" or "full_bin". `z_unit` is for "yz_bin", and by
  /// default 8.
  static Stochastic geo(std::int64_t length, const std::string& accumulation = "1d_bin",
                        std::optional<std::int64_t> z_unit = {});
};

/// Signed integers of 2 to 16 bits: by default symmetric, with a scale for each filter's weights.
struct Fixed {
  std::int64_t bits = 8;
  std::optional<std::int64_t> weight_bits = {}, activation_bits = {};  ///< `bits` by default
  /// 2 to 62. By default, wide enough for any sum.
  std::optional<std::int64_t> accumulator_bits = {};
  Overflow overflow = Overflow::Saturate;
  bool fold_batch_norm = true;
  NeuronFormat state = {};
  std::optional<Faults> faults = {};
  Levels input_levels = {}, weight_levels = {};
  /// Its integers take the place of `state` and `weight_levels`.
  std::optional<Chip> chip = {};

  static Fixed loihi() { return {.chip = Chip::Loihi}; }
  static Fixed xylo() { return {.chip = Chip::Xylo}; }
  /// The Q8.8 arithmetic of SC-NeuroCore's neuron.
  static Fixed sc_neurocore() {
    return {.bits = 16, .state = {16, 8, 8, Rounding::Floor, Overflow::Wrap}};
  }
};

using Arithmetic = std::variant<Float, Fixed, Stochastic>;

/// One arithmetic for the network, and others for the dense, convolution and neuron layers named.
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

/// For each layer named, the input magnitude that a stream of all ones stands for. For an
/// integrator, its largest voltage.
using Ranges = std::map<std::string, double>;
/// The same for each channel, of layers whose inputs are scaled by channel.
using ChannelRanges = std::map<std::string, std::vector<double>>;

namespace detail {

void validate(const Arithmetic& arithmetic);

constexpr i32 symmetric_top(i64 bits) { return (i32{1} << (bits - 1)) - 1; }

/// The levels of a `Fixed` operand: `one` stands for the scale.
struct WordLevels {
  i32 one, low, high;
};
WordLevels word_levels(const Levels& rule, i64 bits);

/// The defaults under `Float`.
const Levels& input_levels_of(const Arithmetic& arithmetic);

/// Null unless it computes in a chip's integers.
const ChipTraits* chip_of(const Arithmetic& arithmetic);

/// The level that a layer's input range stands for, or none if it takes reals.
std::optional<i32> input_top(const Arithmetic& arithmetic);

bool folds_batch_norm(const Arithmetic& arithmetic);

/// Whether it takes the levels of weights that have a unit.
bool keeps_own_weights(const Arithmetic& arithmetic);

/// With its generators' default widths filled in.
Stochastic with_widths(Stochastic design);

inline bool is_counter(Multiplier multiplier) {
  return multiplier == Multiplier::Counter || multiplier == Multiplier::SignedCounter;
}

/// Whether the steps that encode as they multiply can build it. Otherwise its streams are explicit.
bool is_fused(const Stochastic& design);

void require_weight_shape(const GivenStreams& given, Coding coding, const Shape& weights);

/// What to tell the user if its multipliers or its adder are given correlated streams.
std::optional<std::string> correlation_warning(const Stochastic& design);

/// Null if neurons are real.
const NeuronFormat* neuron_format(const Arithmetic& arithmetic);

/// The length, or 0 if it does not stream.
i64 streamed_cycles(const Arithmetic& arithmetic);

/// With its defaults filled in, and without its `NeuronFormat`.
Fields to_fields(const Arithmetic& arithmetic);
/// The same with the options that only some layers' resolved designs have.
Fields choices_of(const Arithmetic& arithmetic);
Arithmetic arithmetic_from(const Fields& fields);
std::string describe(const Arithmetic& arithmetic);

}  // namespace detail
}  // namespace bitspike
