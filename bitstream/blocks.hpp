// Circuits as values, which a design puts in place of a multiplier, an activation or a pool.
#pragma once

#include <array>

#include "bitspike/bitstream/generators.hpp"
#include "bitspike/bitstream/streams.hpp"
#include "bitspike/core/steps/streams.hpp"

namespace bitspike {
namespace blocks {

/// A multiplier of one gate: `bits[x][w]` is its output for those bits of the input and the weight.
struct TruthTable {
  std::array<std::array<bool, 2>, 2> bits;
};

/// A state machine for each output of an activation or a pool.
struct Machine {
  enum class Reads {
    /// One rail. `next_state` has two columns, or for a pool four: a tree of such machines then
    /// takes the window two streams at a time.
    Bits,
    /// Each cycle's signed count, of the adder before or of the window. Of 2k + 1 columns, column j
    /// is for the count j - k. With one axis, the count is added to the state, and that is looked
    /// up.
    Counts,
  };
  Tensor<std::int64_t> next_state;
  /// Of the same shape, or one for each state: a bit, or over counts and on two rails also -1.
  Tensor<std::int64_t> output;
  std::int64_t first_state = 0;
  Reads reads = Reads::Bits;
  /// Of the bits that it reads and sends. By default, that of the streams around it.
  std::optional<Coding> coding = {};
  /// What all ones stand for. By default the layers after it choose the first, which the second
  /// then equals.
  std::optional<double> input_range = {}, output_range = {};
  /// Its input is encoded anew by Philox, unless the design's link says how streams are passed.
  bool needs_random_bits = false;
};

/// `btanh`, with as many states as give each layer's tanh its slope.
struct FittedBtanh {};

/// Averages by passing tap floor(r[t] * taps / 2^bits) in cycle t.
struct Mux {
  Generator select = Halton{7, 24};
};

/// ACOUSTIC's average: the convolution before computes each pixel only in the cycles in which such
/// a MUX would pass it.
struct Skip {
  Generator select = Ramp{24};
};

/// tanh of a bipolar stream, by a saturating counter. `states` is even.
Machine stanh(std::int64_t states);
/// The same for the counts of a bipolar adder.
Machine btanh(std::int64_t states);
/// UnarySim's ReLU of a bipolar stream. `states` is even.
Machine counter_relu(std::int64_t states = 256);
/// The larger of two streams, whatever their correlation.
Machine stochastic_max(std::int64_t states = 16);

}  // namespace blocks

using AnyBlock = std::variant<blocks::Machine, blocks::FittedBtanh, blocks::Mux, blocks::Skip>;

namespace detail {

inline constexpr i64 most_bit_states = 1 << 16, most_count_entries = 1 << 22;

struct Move {
  i64 next_state;
  bool output;
};

/// Over bits. `rule(state, a, b)` is one cycle; with one operand, `b` is false.
blocks::Machine machine_by_rule(int operands, i64 states, i64 first_state,
                                const std::function<Move(i64, bool, bool)>& rule);

/// Of a machine over bits, with one to three operands and no length yet.
Machine machine_step(const blocks::Machine& machine);
/// Of a machine over counts, with no scales or offsets yet.
Sending machine_sending(const blocks::Machine& machine);

void validate(const AnyBlock& block);
bool reads_counts(const AnyBlock& block);

Fields to_fields(const AnyBlock& block);
AnyBlock block_from(const Fields& fields);
std::string describe(const AnyBlock& block);

}  // namespace detail
}  // namespace bitspike
