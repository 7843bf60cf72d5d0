#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "bitspike/core/device.hpp"
#include "bitspike/engine/network/network.hpp"
#include "bitspike/engine/run/inputs.hpp"
#include "bitspike/engine/run/result.hpp"
#include "bitspike/layers/design/design.hpp"

namespace bitspike {

/// How a layer's input range follows from what it sees on typical samples.
enum class RangeRule {
  LeastError,  ///< for the design: it weighs clipping against rounding, noise and a full adder
  Max,         ///< the largest magnitude
};

struct SimulatorOptions {
  /// Typical samples, which are run once in float to find the quantised layers' input ranges.
  std::optional<Inputs> calibration = {};
  /// Input ranges given outright. They take the place of calibration for the layers named.
  Ranges ranges = {};
  std::string device = "auto";
  /// False computes every product, even where a table gives the same bits faster.
  bool shortcuts = true;
  /// As in `RunOptions`, for the calibration samples.
  std::function<void(std::int64_t)> progress = {};
  /// For a network with neurons: declares that each input is a whole number of spikes, from 0 to
  /// this. The first synapses then count them exactly, and need no range.
  std::optional<std::int64_t> input_spikes = {};
  RangeRule range_rule = RangeRule::LeastError;
  /// In place of `ranges`, for depthwise layers and others whose inputs are scaled by channel.
  ChannelRanges channel_ranges = {};
  /// As `RunOptions::steps`, for `calibration`. Samples without an axis of steps need it only if
  /// a range depends on state, as that of an integrator does.
  std::optional<std::int64_t> calibration_steps = {};
};

/// A layer, and which of its signals to record. By default all but "streams", "cycle_counts" and
/// "rail_counts".
struct Recording {
  Recording(const char* name) : layer(name) {}
  Recording(std::string name, std::vector<std::string> only = {})
      : layer(std::move(name)), signals(std::move(only)) {}
  std::string layer;
  std::vector<std::string> signals;
};

struct RunOptions {
  /// The right class of each sample.
  std::optional<Tensor<std::int64_t>> labels = {};
  std::vector<Recording> record = {};
  /// Where to write a trace. An existing file is replaced only once the new one is whole.
  std::optional<std::filesystem::path> trace = {};
  /// False sends recorded signals to the trace alone, so that they need not fit in memory.
  bool keep_records = true;
  /// The index of the first row in the whole data set. `Philox` streams depend on it.
  std::int64_t first_sample = 0;
  /// Told, on the calling thread, how many samples are done. It may throw to stop the run.
  std::function<void(std::int64_t)> progress = {};
  /// Where the sequences start from, such as an earlier result's. By default, from rest.
  std::optional<State> state = {};
  /// For sequences of unequal length, the steps of each. What lies past them is ignored, outputs
  /// and signals there are zero, and the result has no state.
  std::optional<Tensor<std::int64_t>> durations = {};
  /// False leaves the outputs on the device, as `Result::device_outputs`.
  bool download = true;
  /// Asks for `Result::running_correct` where a design counts: its last stochastic layer is then
  /// stopped after each cycle. A network that streams or spikes has that anyway.
  bool running = false;
  /// Asks for `Result::stopped`: each sample stops once its leading output is so far ahead.
  std::optional<double> stop_margin = {};
  /// For a network with state: the inputs have no axis of steps, and each is the input of so many.
  std::optional<std::int64_t> steps = {};
};

namespace detail {
class Calibration;
struct ShortCalibration;
struct Build;
struct Program;
struct ResolvedLayer;
}  // namespace detail

/// A network built in a design, with its weights on a device. It holds no state from run to run,
/// and several threads may use it at once.
class Simulator {
 public:
  Simulator(const Network& network, const Design& design, const SimulatorOptions& options = {});
  /// With samples that come in batches, or serve many designs, in place of those of the options.
  Simulator(const Network& network, const Design& design, const SimulatorOptions& options,
            detail::Calibration* calibration);
  /// For one that was built from another's ranges, and so knows nothing of its samples.
  Simulator(const Simulator& rebuilt, const detail::ShortCalibration& of_original);

  Result run(const Inputs& inputs, const RunOptions& options = {}) const;
  Result run(const Tensor<float>& inputs, const RunOptions& options = {}) const {
    return run(Inputs(inputs), options);
  }

  /// An Eigen matrix holds a flattened sample in each row.
  template <detail::EigenDense M>
  Result run(const M& inputs, const RunOptions& options = {}) const {
    return run(batch_of(Tensor<float>(inputs).reshaped({inputs.rows(), inputs.cols()}), network()),
               options);
  }

  const Network& network() const;
  const Device& device() const;
  /// Of every layer that needs one, but for a first layer that can only be given streams.
  const Ranges& ranges() const;
  /// Of the layers that have these in its place.
  const ChannelRanges& channel_ranges() const;
  /// As it was declared in the options.
  std::optional<std::int64_t> input_spikes() const;
  /// The streams of a stochastic layer's weights, faults included: in the weights' shape, behind an
  /// axis of two rails under split-unipolar coding.
  Streams weight_streams(const std::string& layer) const;
  /// What is valid but seldom meant, such as correlated streams at a multiplier.
  const std::vector<std::string>& warnings() const;
  /// A table of each layer's resolved design.
  std::string describe() const;

  /// A matrix with a flattened sample in each row, as a batch for `network`.
  static Tensor<float> batch_of(const Tensor<float>& rows, const Network& network);

  const detail::Build& build() const;
  const detail::Program& program() const;
  const detail::ResolvedLayer& resolved(const std::string& layer) const;
  const detail::ShortCalibration& short_calibration() const;

 private:
  friend class Trace;
  struct Built;
  Simulator(const Network& network, detail::Build build, const SimulatorOptions& options,
            detail::Calibration* calibration);
  Result run_as_given(const Inputs& inputs, const RunOptions& options) const;
  Result run(const Built& built, const Inputs& inputs, const RunOptions& options) const;

  std::shared_ptr<const Built> built_;
  std::shared_ptr<const detail::ShortCalibration> short_calibration_;
};

namespace detail {

/// Those of its warnings that the design alone does not show.
std::vector<std::string> network_warnings(const Simulator& simulator);

}  // namespace detail
}  // namespace bitspike
