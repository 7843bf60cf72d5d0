// A run of a `Simulator`: from its options to its result.

#include <algorithm>
#include <numeric>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/engine/calibration/input_scale.hpp"
#include "bitspike/engine/calibration/short_calibration.hpp"
#include "bitspike/engine/files/file_format.hpp"
#include "bitspike/engine/files/trace_writer.hpp"
#include "bitspike/engine/run/prefix_scorer.hpp"
#include "bitspike/engine/run/run_checks.hpp"
#include "bitspike/engine/run/scorer.hpp"
#include "bitspike/engine/run/state_sites.hpp"
#include "bitspike/engine/simulator_built.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// Puts a block's value into `whole`, of that shape, which the first block makes.
void gather(AnyTensor& whole, const Shape& shape, const AnyTensor& value, const Shape& origin) {
  const auto place = [&]<class T>(const Tensor<T>& part) {
    if (part.shape() == shape) {
      whole = part;
      return;
    }
    if (std::ranges::max(origin) == 0) {
      whole = Tensor<T>::sharing(shape, allocate_host(element_count(shape) * sizeof(T)).handle);
    }
    const Tensor<T> row = std::get<Tensor<T>>(whole).rows(origin[0], 1);
    const i64 offset =
        origin.size() > 1 && row.size() > 0 ? origin[1] * (row.size() / shape[1]) : 0;
    std::ranges::copy(part, const_cast<T*>(row.data()) + offset);
  };
  std::visit(place, value);
}

void require_options(const RunOptions& options, const Shape& inputs, const Network& network,
                     const Program& program) {
  require_sample_range(options.first_sample, inputs[0]);
  if (options.labels) require_labels(*options.labels, inputs[0], network);
  if (options.durations) require_durations(*options.durations, inputs, program);
  if (!options.keep_records && !options.trace) fail("without keep_records, a trace is needed");
  if (!options.download &&
      (options.labels || options.trace || options.durations || program.cycles > 0)) {
    fail("labels, a trace, durations and a design that streams all need the outputs downloaded");
  }
  if (options.running && !options.labels) fail("running=True needs labels");
  if (!options.stop_margin) return;
  if (!(*options.stop_margin > 0)) fail("stop_margin must be positive, not ", *options.stop_margin);
  if (!options.download) fail("stop_margin needs the outputs downloaded");
}

/// By all samples, and by the longest.
std::pair<i64, i64> steps_taken(const RunOptions& options, i64 samples, i64 steps) {
  if (!options.durations || samples == 0) return {samples * steps, steps};
  const Tensor<i64>& each = *options.durations;
  return {std::reduce(each.begin(), each.end()), std::ranges::max(each)};
}

/// A limit that the user has set is no loss.
std::vector<std::string> lost_spikes(const Result& result, const Build& build) {
  std::vector<std::string> losses;
  for (const Placement& placement : build.outline) {
    const std::string& name = placement.name;
    const auto clipping = result.clipping.find(name);
    if (clipping == result.clipping.end() || clipping->second.clipped == 0) continue;
    std::optional<double> range;
    if (build.ranges.contains(name)) range = build.ranges.at(name);
    if (!takes_many_spikes(placement) || is_limited_by_user(placement, range)) continue;
    losses.push_back(text("layer '", name, "' lost spikes: an input had more in one step than a ",
                          "synapse can count. Result.clipping says how often; run it under Float"));
  }
  return losses;
}

}  // namespace

Result Simulator::run(const Inputs& inputs, const RunOptions& options) const {
  return run_as_given(
      options.steps ? held_for(*options.steps, "the inputs", inputs, network()) : inputs, options);
}

Result Simulator::run_as_given(const Inputs& inputs, const RunOptions& options) const {
  if (network().has_state() || !inputs.are_spike_trains()) {
    require_batch("the inputs", inputs, network());
    if (!built_->why_no_numbers.empty()) fail(built_->why_no_numbers);
    Result result = run(*built_, inputs, options);
    if (const auto warning = scale_warning(inputs, built_->usual_magnitude, options.durations))
      result.warnings.push_back(*warning);
    return result;
  }
  if (const std::string& first = network().nodes()[0].name; channel_ranges().contains(first))
    fail("the inputs are streams, which have one range, but '", first,
         "' has one for each channel");
  const Streams streams =
      sample_major(inputs, network(), stream_reader(network(), built_->build.design));
  const auto rails = streams.shape().size() - network().input_shape().size();
  return run(built_->for_streams(static_cast<int>(rails)), streams, options);
}

Result Simulator::run(const Built& built, const Inputs& inputs, const RunOptions& options) const {
  const Executor& executor = built.executor;
  const Program& program = executor.program();
  const Shape shape = inputs.shape();
  require_options(options, shape, built.network, program);
  const i64* durations = options.durations ? options.durations->data() : nullptr;
  require_spikes("the inputs", inputs, built.build.input_spikes, durations);
  const i64 steps = steps_of(program, shape);
  std::optional<State> state;
  if (options.state) state = adopted_state(*options.state, shape, program);
  const Start start{options.first_sample, state ? &*state : nullptr, 0, durations};
  const bool leaves_state = program.has_steps && !options.durations;

  std::optional<StopRule> stops;
  if (options.stop_margin) stops.emplace(*options.stop_margin, shape[0]);
  std::optional<PrefixScorer> prefixes;
  const bool is_asked = options.running || stops;
  if (!program.has_time() &&
      (is_asked || (options.labels && streams_to_the_end(built.network, built.build, program))))
    prefixes.emplace(built.network, built.build, executor, options.labels,
                     stops ? &*stops : nullptr);

  const std::vector<Probe> kept = options.record.empty()
                                      ? std::vector{program.output}
                                      : probes_for(options.record, built.network, program);
  std::optional<Plan> recording;
  if (!options.record.empty() || prefixes) {
    std::vector<Probe> probes = kept;
    if (!options.download) probes.back() = program.resident_output;
    if (prefixes) probes.insert(probes.begin(), program.prefixes.value().probe);
    recording = executor.plan(probes, inputs.are_spike_trains());
  }
  const Plan& plan =
      recording ? *recording : built.outputs_only(inputs.are_spike_trains(), options.download);
  std::optional<TraceWriter> trace;
  if (options.trace) trace.emplace(*options.trace, built.network, executor, kept, inputs, start);

  Result result;
  Scorer scorer(program, steps, options.labels, options.durations, numerics_version,
                stops && !prefixes ? &*stops : nullptr);
  AnyTensor outputs;
  State::ByLayer<std::vector<DeviceArray>> states;
  const auto take = [&](Block& block) {
    if (prefixes) {
      prefixes->take(std::get<Tensor<i32>>(block.values.front()), block.first_row);
      block.values.erase(block.values.begin());
    }
    scorer.take(block, block.first_row);
    result.chunks += block.chunks;
    if (trace) trace->append(block);
    if (!options.download) result.device_outputs = block.resident.back();
    if (options.download) {
      gather(outputs, outputs_shape(program, shape), block.values.back(),
             origin_of(program, block, true));
    }
    for (std::size_t i = 0; options.keep_records && i + 1 < kept.size(); ++i) {
      const Probe& probe = kept[i];
      Signal& signal = result.records[probe.layer][probe.signal];
      signal = {signal.values, batch_axes(program, probe), probe.scale, probe.neurons};
      gather(signal.values, batch_shape(program, probe, shape[0], steps), block.values[i],
             origin_of(program, block, false));
    }
    if (block.is_last && leaves_state) append_state(program, block, states);
  };
  const Delivery delivery = !options.download                         ? Delivery::resident
                            : trace || prefixes || program.cycles > 0 ? Delivery::blocks
                                                                      : Delivery::whole;
  executor.run(plan, inputs, start, delivery, take, options.progress);

  result.outputs = std::get<Tensor<float>>(outputs);
  if (leaves_state) {
    result.state = !states.empty()       ? final_state(program, states, start.step() + steps)
                   : state && steps == 0 ? *state
                                         : initial_state(program, shape[0], start.step() + steps);
  }
  scorer.report(result);
  const auto [sample_steps, longest] = steps_taken(options, shape[0], steps);
  short_calibration_->require_ranges_held(result, built.network, sample_steps,
                                          start.step() + longest);
  result.losses = lost_spikes(result, built.build);
  if (trace) trace->finish(result, options);
  if (prefixes && options.labels) result.running_correct = prefixes->correct();
  if (stops) result.stopped = stops->outcome(options.labels, result.silenced);
  return result;
}

}  // namespace bitspike
