#include "bitspike/engine/simulator.hpp"

#include <algorithm>
#include <iomanip>

#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/calibration.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/run_checks.hpp"
#include "bitspike/engine/trace_writer.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// Puts the rows of one block into `whole`, which the first block makes `samples` rows long.
void gather(AnyTensor& whole, const AnyTensor& block, i64 first_row, i64 samples) {
  const auto place = [&]<class T>(const Tensor<T>& rows) {
    if (rows.shape()[0] == samples) {
      whole = rows;
      return;
    }
    const Shape shape = with_leading_axis(samples, without_leading_axis(rows.shape()));
    if (first_row == 0) {
      whole = Tensor<T>::sharing(shape, cpu::allocate(element_count(shape) * sizeof(T)).handle);
    }
    const T* destination = std::get<Tensor<T>>(whole).rows(first_row, 1).data();
    std::copy(rows.begin(), rows.end(), const_cast<T*>(destination));
  };
  std::visit(place, block);
}

State rest(const Program& program, i64 sequences) {
  State::ByLayer<Tensor<float>> zeros;
  for (const StateSite& site : program.state_sites) {
    const Shape shape = with_leading_axis(sequences, site.shape);
    zeros[site.layer][site.name] = {shape, std::vector<float>(element_count(shape))};
  }
  return State(zeros);
}

Ranges used_ranges(const Network& network, const Design& design, const Ranges& all) {
  Ranges used;
  for (const std::string& name : layers_with_levels(network, design)) {
    used[name] = static_cast<float>(all.at(name));
  }
  return used;
}

}  // namespace

struct Simulator::Built {
  Built(const Network& of, const Design& design, Ranges input_ranges, const Device& on,
        bool shortcuts)
      : network(of),
        ranges(std::move(input_ranges)),
        executor(lower(network, design, ranges, shortcuts), on),
        outputs_only(executor.plan({executor.program().output})) {}

  Network network;
  Ranges ranges;
  Executor executor;
  Executor::Plan outputs_only;
};

Simulator::Simulator(const Network& network, const Design& design,
                     const SimulatorOptions& options) {
  const StandardFloatMode mode;
  validate(network, design, options.ranges);
  if (options.calibration) require_batch("calibration", options.calibration->shape(), network);
  const Device on = bitspike::device(options.device);
  const Ranges ranges =
      complete_ranges(network, design, options.ranges, options.calibration, on, options.progress);
  built_ = std::make_shared<const Built>(network, design, used_ranges(network, design, ranges), on,
                                         options.shortcuts);
}

const Network& Simulator::network() const { return built_->network; }
const Device& Simulator::device() const { return built_->executor.device(); }
const Ranges& Simulator::ranges() const { return built_->ranges; }

Tensor<float> Simulator::batch_of(const Tensor<float>& rows, const Network& network) {
  const i64 inputs = element_count(network.input_shape());
  if (rows.shape().size() != 2 || rows.shape()[1] != inputs) {
    fail("a matrix of samples must be (batch, ", inputs, "), not ", shape_text(rows.shape()));
  }
  return rows.reshaped(with_leading_axis(rows.shape()[0], network.input_shape()));
}

Result Simulator::run(const Tensor<float>& inputs, const RunOptions& options) const {
  const Executor& executor = built_->executor;
  const Program& program = executor.program();
  require_batch("the inputs", inputs.shape(), network());
  const i64 samples = inputs.shape()[0];
  require_sample_range(options.first_sample, samples);
  if (options.labels) require_labels(*options.labels, samples, network());
  if (options.state) require_state(*options.state, inputs.shape(), program);
  const Start start{options.first_sample, options.state ? &*options.state : nullptr};
  if (!options.keep_records && !options.trace) fail("without keep_records, a trace is needed");

  std::optional<Executor::Plan> recording;
  if (!options.record.empty()) {
    recording = executor.plan(probes_for(options.record, network(), program));
  }
  const Executor::Plan& plan = recording ? *recording : built_->outputs_only;
  std::optional<TraceWriter> trace;
  if (options.trace) {
    trace.emplace(*options.trace, network(), executor, plan.probes, inputs.shape(), start);
  }

  Result result;
  AnyTensor outputs;
  State::ByLayer<std::vector<DeviceArray>> states;
  const auto take = [&](const Executor::Block& block) {
    if (trace) trace->append(block);
    gather(outputs, block.values.back(), block.first_row, samples);
    for (std::size_t i = 0; options.keep_records && i + 1 < plan.probes.size(); ++i) {
      const Probe& probe = plan.probes[i];
      Signal& signal = result.records[probe.layer][probe.signal];
      signal.axes = batch_axes(program, probe);
      signal.scale = probe.scale;
      gather(signal.values, block.values[i], block.first_row, samples);
    }
    add_tallies(result, program, block);
    for (std::size_t i = 0; i < block.states.size(); ++i) {
      auto& pieces = states[program.state_sites[i].layer][program.state_sites[i].name];
      pieces.insert(pieces.end(), block.states[i].begin(), block.states[i].end());
    }
  };
  executor.run(plan, inputs, start, take, options.progress);

  result.outputs = std::get<Tensor<float>>(outputs);
  if (!states.empty()) {
    result.state = State::of_pieces(states, start.step() + inputs.shape()[1]);
  } else if (network().has_state()) {
    result.state = options.state ? *options.state : rest(program, samples);
  }
  if (options.labels) {
    const StandardFloatMode mode;
    result.correct = count_correct(result.outputs, network().has_state(), *options.labels);
    result.accuracy = static_cast<double>(*result.correct) / static_cast<double>(samples);
  }
  if (trace) trace->finish(result, options.labels);
  return result;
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
                  built_->executor.program().summaries[i]);
  }
  return table;
}

}  // namespace bitspike
