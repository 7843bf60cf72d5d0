#include "bitspike/engine/simulator.hpp"

#include <algorithm>
#include <iomanip>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/calibration/calibration.hpp"
#include "bitspike/engine/calibration/channel_ranges.hpp"
#include "bitspike/engine/calibration/input_scale.hpp"
#include "bitspike/engine/calibration/settling.hpp"
#include "bitspike/engine/calibration/short_calibration.hpp"
#include "bitspike/engine/compile/given_ranges.hpp"
#include "bitspike/engine/compile/idle_options.hpp"
#include "bitspike/engine/compile/own_levels.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/run/run_checks.hpp"
#include "bitspike/engine/simulator_built.hpp"

namespace bitspike {

using namespace detail;

namespace {

std::unique_ptr<Calibration> calibration_of(const Network& network,
                                            const SimulatorOptions& options) {
  const auto& steps = options.calibration_steps;
  if (!options.calibration) {
    if (steps) fail("calibration_steps needs calibration");
    return {};
  }
  const Inputs samples =
      steps ? held_for(*steps, "calibration", *options.calibration, network) : *options.calibration;
  return std::make_unique<Calibration>([samples](const auto& take) { take(samples); });
}

Build build_for(const Network& network, const Design& design, const SimulatorOptions& options) {
  const StandardFloatMode mode;
  Build build(network, design, options.ranges, options.input_spikes);
  set_channel_ranges(network, options.channel_ranges, build);
  return build;
}

std::vector<std::string> design_warnings(const Program& program) {
  std::vector<std::string> warnings;
  for (const ResolvedLayer& layer : program.layers) {
    if (!layer.weight_streams) continue;
    if (const auto warning = correlation_warning(std::get<Stochastic>(layer.arithmetic.value())))
      warnings.push_back(text("layer '", layer.name, "': ", *warning));
  }
  return warnings;
}

}  // namespace

Simulator::Simulator(const Network& network, const Design& design, const SimulatorOptions& options)
    : Simulator(network, design, options, calibration_of(network, options).get()) {}

Simulator::Simulator(const Network& network, const Design& design, const SimulatorOptions& options,
                     Calibration* calibration)
    : Simulator(network, build_for(network, design, options), options, calibration) {}

Simulator::Simulator(const Network& network, Build build, const SimulatorOptions& options,
                     Calibration* calibration) {
  const StandardFloatMode mode;
  build.shortcuts = options.shortcuts;
  build.has_idle_range_rule =
      calibration == nullptr && options.range_rule != SimulatorOptions().range_rule;
  const Device on = bitspike::device(options.device);
  const std::vector<std::string> open = layers_to_calibrate(build);
  const std::string& first = network.nodes()[0].name;
  // Streams need no range, so what is missing is an error only once numbers come.
  const bool streams_only =
      calibration == nullptr && open == std::vector{first} && takes_streams(network, build.design);
  const auto found = calibration != nullptr
                         ? calibration->findings(network, build, open, on, options.progress)
                         : std::make_shared<Calibration::Findings>(
                               Calibration::Findings{.from_streams = streams_only});
  const std::string missing = streams_only ? missing_ranges_text(network, build) : "";
  add_variable_ranges(network, *found, build);
  build.ranges = complete_ranges(network, build, *found, options.range_rule);
  add_channel_ranges(network, *found, options.range_rule, build);
  add_operand_ranges(network, *found, options.range_rule, build);
  add_settling_room(network, *found, options.range_rule, build);

  const auto built = std::make_shared<Built>(network, build, on);
  built->ranges = build.ranges;
  if (streams_only) built->ranges.erase(first);
  for (const auto& own : build.channel_ranges) built->ranges.erase(own.first);
  built->why_no_numbers = missing;
  const float expected = expected_magnitude(network, build);
  built->usual_magnitude = expected > 0 ? expected : found->largest_input;
  built_ = built;
  short_calibration_ =
      std::make_shared<ShortCalibration>(ShortCalibration::of(network, *found, build.ranges));
}

Simulator::Simulator(const Simulator& rebuilt, const ShortCalibration& of_original)
    : built_(rebuilt.built_), short_calibration_(std::make_shared<ShortCalibration>(of_original)) {}

const Network& Simulator::network() const { return built_->network; }
const Device& Simulator::device() const { return built_->executor.device(); }
const Build& Simulator::build() const { return built_->build; }
const Program& Simulator::program() const { return built_->executor.program(); }
const ShortCalibration& Simulator::short_calibration() const { return *short_calibration_; }
const Ranges& Simulator::ranges() const { return built_->ranges; }
const ChannelRanges& Simulator::channel_ranges() const { return built_->build.channel_ranges; }
std::optional<i64> Simulator::input_spikes() const { return built_->build.input_spikes; }

Tensor<float> Simulator::batch_of(const Tensor<float>& rows, const Network& network) {
  const i64 inputs = element_count(network.input_shape());
  if (rows.shape().size() != 2 || rows.shape()[1] != inputs) {
    fail("a matrix of samples must be (batch, ", inputs, "), not ", shape_text(rows.shape()));
  }
  return rows.reshaped(with_leading_axis(rows.shape()[0], network.input_shape()));
}

const std::vector<std::string>& Simulator::warnings() const {
  std::call_once(built_->has_warnings, [&] {
    const StandardFloatMode mode;
    built_->warnings = design_warnings(program());
    std::ranges::copy(network_warnings(*this), std::back_inserter(built_->warnings));
  });
  return built_->warnings;
}

std::vector<std::string> detail::network_warnings(const Simulator& simulator) {
  std::vector<std::string> warnings = simulator.program().warnings;
  if (const auto idle = idle_options_warning(simulator.network(), simulator.build()))
    warnings.push_back(*idle);
  if (const auto again =
          requantising_warning(simulator.network(), simulator.build(), simulator.program()))
    warnings.push_back(*again);
  return warnings;
}

const ResolvedLayer& Simulator::resolved(const std::string& layer) const {
  return program().layers[&network().node(layer) - network().nodes().data()];
}

Streams Simulator::weight_streams(const std::string& layer) const {
  const auto& make = resolved(layer).weight_streams;
  if (!make) fail("'", layer, "' has no weights that this design makes streams of");
  return make();
}

std::string Simulator::describe() const {
  const auto& nodes = network().nodes();
  std::size_t name_width = 0;
  std::size_t shape_width = 0;
  for (const auto& node : nodes) {
    name_width = std::max(name_width, node.name.size());
    shape_width = std::max(shape_width, shape_text(node.output_shape).size());
  }
  std::string table =
      text("Simulator on ", device().name(), ", input ", shape_text(network().input_shape()));
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    table += text("\n  ", std::left, std::setw(static_cast<int>(name_width) + 2), nodes[i].name,
                  std::setw(static_cast<int>(shape_width) + 2), shape_text(nodes[i].output_shape),
                  detail::describe(program().layers[i]));
  }
  return table;
}

}  // namespace bitspike
