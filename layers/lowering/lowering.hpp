#pragma once

#include <array>
#include <optional>

#include "bitspike/layers/design/design.hpp"
#include "bitspike/layers/layer.hpp"
#include "bitspike/layers/lowering/fitted.hpp"
#include "bitspike/layers/lowering/passing.hpp"
#include "bitspike/layers/lowering/program.hpp"

namespace bitspike::detail {

std::vector<Shape> shapes_of(const std::vector<Value>& values);

/// The levels of a quantised layer's inputs: `top` stands for `range`.
struct LevelRange {
  float range;
  i32 top;
  /// How many of these levels a raw integer stands for, in a state that has no units.
  double raw_level = 1;
  /// Who chose them: the design, or the network, for a quantiser or for a layer with a grid.
  enum class Origin { design, quantiser, grid } origin = Origin::design;

  double unit() const { return double{range} / top; }
};

/// Where a layer stands in a design that streams a cycle in each step.
enum class Stage {
  numbers,  ///< before the first dense or convolution layer, or in any other design
  streams,  ///< from that one to the last
  counts,   ///< after the last
};

/// What the network and the design have decided for one layer.
struct Placement {
  std::string name;
  int node = 0;
  Arithmetic arithmetic = Float{};
  std::optional<LevelRange> inputs = {};
  /// In its place: of a product, and of neurons that tell edges apart.
  std::vector<LevelRange> operand_inputs = {};
  /// Set if the output reaches the next quantised layer without leaving the integers.
  std::optional<LevelRange> next_inputs = {};
  bool shortcuts = true;
  bool is_product = false;  ///< whose two ranges are kept as those of channels are
  bool needs_range = false;
  bool welcomes_range = false;  ///< of a chip's neurons, which else have room for the worst case
  /// Its steps lack the weights and the bias, which each run will give them; or the range as well.
  bool is_open = false, has_open_range = false;

  bool one_bit_a_step = false;              ///< whether the network spikes, or the design streams
  std::optional<Counts> spikes = {};        ///< if its input is spikes
  std::optional<float> voltage_range = {};  ///< of integer neurons that need one
  std::vector<float> variable_ranges = {};  ///< in its place, of neurons that are equations
  bool feeds_back = false;                  ///< whether a delayed edge leaves it
  Stage stage = Stage::numbers;
  bool encodes = true;     ///< false if it is given spikes, or the streams of the layer before
  bool rectified = false;  ///< whether a ReLU follows before streams are next added up

  Passing passing = {};                    ///< in any other design that streams, or has blocks
  std::optional<float> asked_range = {};   ///< that streams are made to, on their way to it
  std::vector<float> channel_ranges = {};  ///< if its inputs are scaled by channel

  /// The levels that the network has of its own, where the design keeps them.
  std::optional<Grid> input_grid = {};
  std::optional<WeightGrid> weight_grid = {};
  std::array<std::optional<Grid>, 2> operand_grids = {};  ///< of a product

  Shape weight_shape = {};  ///< as the layer gives them
  int input_rails = 0;  ///< if the network's input is streams, which this layer takes as they are

  std::optional<NeuronFormat> neuron_format =
      {};  ///< of integer neurons, with its widths filled in
  /// Of integer neurons: an input of so many levels overflows the state of any of them.
  double overflowing_input = 0;

  /// Under a chip's design.
  std::optional<FittedWeights> fitted_weights = {};
  std::optional<FittedNeurons> fitted_neurons = {};
  std::vector<std::string> misfits = {};  ///< how the chip differs from what the layer asks for

  std::optional<LevelRange> inputs_by(std::size_t edge) const {
    return operand_inputs.empty() ? inputs : operand_inputs[edge];
  }
  bool takes_binary_spikes() const { return spikes && spikes->binary(); }
};

/// A layer's view of the program that it adds its steps to.
class Lowering {
 public:
  Lowering(Program& program, Placement placement)
      : program_(program), placement_(std::move(placement)) {}

  const Placement& placement() const { return placement_; }

  /// Appends a step, and returns the number of its result. A circuit is noted as a part too.
  int emit(Step step, std::vector<int> operands);

  /// Notes a part of the layer that no step stands for, and returns its `result`.
  int note(Circuit circuit, std::vector<int> operands, int result);

  /// As `emit`, for a step with state, which shows as these arrays of the layer's.
  int emit_with_state(Step step, std::vector<int> operands, const std::vector<StateArray>& arrays);
  int emit_neurons(const Neurons& step, const Value& input);
  /// One of those that this layer has emitted.
  StateArray& state_array(const std::string& name);
  /// A step that starts from the state of the value `state`, and does not advance it.
  int emit_observer(Step step, std::vector<int> operands, int state);

  /// Null unless an instruction of the program makes that value.
  const Instruction* maker_of(int value) const;

  int transposed(int id, i64 rows, i64 columns, i64 element_bytes = 4);
  Value in_layout(Value value, AxisOrder layout, i64 element_bytes = 4);

  /// Reserves the tallies for clipping this layer's `inputs` levels to +-top.
  Clip clip(i32 top, i64 inputs);
  /// The same where nothing is clipped, but there can be NaN or overflows. Returns the first.
  int watch() { return clip(0, 0).tally; }
  /// After `clip` or `watch`: the tally for the sums that overflow.
  int count_overflows();
  /// A step that runs though nothing reads its result.
  void emit_for_tally(Step step, int operand);
  /// Counts the levels beyond +-top as overflows of this layer, and changes none.
  void count_beyond(const Value& levels, i32 top);

  Probe probe(const std::string& signal, const Value& value, i64 element_bytes = 4);
  /// For recording, unless it is outside time in a program that streams.
  void offer(Probe signal);
  /// How the output would stand after each cycle. A later layer's takes its place.
  void offer_prefixes(Prefixes prefixes) {
    prefixes.node = placement_.node;
    program_.prefixes = std::move(prefixes);
  }
  /// For calibration, if it is real.
  void offer_for_range(const Value& value);

  void warn(const std::string& message) {
    program_.warnings.push_back(text("layer '", placement_.name, "': ", message));
  }

  ResolvedLayer& resolved() { return program_.layers.back(); }
  /// Notes that the layer takes the levels that its placement gives.
  ResolvedInputs& resolve_inputs();

 private:
  bool is_once(int value) const;
  /// Each cycle's -1, 0 or 1.
  Probe probe_of_streams(const std::string& signal, const Value& value);

  Program& program_;
  Placement placement_;
};

/// Of two edges, which are both reals or both levels of one unit.
Value added(Lowering& lowering, Value sum, const Value& edge);

}  // namespace bitspike::detail
