#include "bitspike/engine/files/trace.hpp"

#include <algorithm>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/compile/idle_options.hpp"
#include "bitspike/engine/files/trace_file.hpp"

namespace bitspike {

using namespace detail;

namespace {

Build saved_build(const TraceFile& file, const Network& network) {
  const StandardFloatMode mode;
  return file.read([&](const h5::Group& root) {
    // Each layer's resolved design has all that it inherited.
    return build_from(network, root.group("design").read());
  });
}

/// With the first layer's arithmetic as its base, in place of every layer that has the same.
Design shortened(const Network& network, Design design) {
  const auto& nodes = network.nodes();
  const auto first = std::ranges::find_if(
      nodes, [&](const Network::Node& node) { return design.layers.contains(node.name); });
  if (first == nodes.end()) return design;
  design.base = design.layers.at(first->name);
  const bool has_neurons = std::ranges::any_of(
      nodes, [](const Network::Node& node) { return node.layer->role() == Role::neuron; });
  // There, a layer that is not named would take another generator than the base's.
  if (std::holds_alternative<Stochastic>(design.base) &&
      (has_neurons || streamed_cycles(design.base) > 0)) {
    return design;
  }
  const Fields base = choices_of(design.base);
  std::erase_if(design.layers,
                [&](const auto& layer) { return are_equal(base, choices_of(layer.second)); });
  return design;
}

Streams rails_in_front(const h5::Dataset& inputs) {
  Shape shape = inputs.shape();
  if (shape.size() < 3 || shape[1] != 2) fail("its inputs do not have the two rails of its design");
  shape[1] = 1;
  std::vector<u64> words;
  for (const i64 rail : {0, 1}) {
    const Tensor<u64> own = typed<u64>(inputs.read({0, rail}, shape), "inputs");
    words.insert(words.end(), own.begin(), own.end());
  }
  shape[1] = std::exchange(shape[0], 2);
  return Streams::from_words({shape, std::move(words)}, inputs.attributes().integer("steps"));
}

Result saved_totals(const TraceFile& file) {
  const StandardFloatMode mode;
  return file.read([&](const h5::Group& root) {
    const Fields saved = root.group("totals").read();
    Result totals;
    if (const auto correct = saved.find<i64>("correct")) {
      totals.accuracy = static_cast<double>(*correct) / static_cast<double>(file.samples);
    }
    for (const auto& [layer, own] : saved.groups) {
      if (const auto clipped = own.find<i64>("clipped")) {
        totals.clipping[layer] = {*clipped, own.integer("inputs")};
      }
      if (const auto count = own.find<i64>("overflows")) totals.overflows[layer] = *count;
    }
    return totals;
  });
}

const std::vector<std::string>& signals_of(const TraceFile& file, const std::string& layer) {
  std::vector<std::string> layers;
  for (const Recording& recording : file.signals) {
    if (recording.layer == layer) return recording.signals;
    layers.push_back(recording.layer);
  }
  fail("'", file.name, "' has no record of '", layer, "'; it has ",
       layers.empty() ? "none" : listed(layers));
}

}  // namespace

Trace::Trace(const std::filesystem::path& path) : file_(std::make_shared<TraceFile>(path)) {}

const TraceFile& detail::file_of(const Trace& trace) { return *trace.file_; }

i64 Trace::first_sample() const { return file_->first_sample; }
i64 Trace::samples() const { return file_->samples; }
const std::string& Trace::device() const { return file_->device; }
const std::vector<Recording>& Trace::signals() const { return file_->signals; }

Network Trace::network() const {
  return file_->read(
      [](const h5::Group& root) { return network_from(root.group("network").read()); });
}

Design Trace::design() const {
  const Network saved = network();
  const StandardFloatMode mode;
  return shortened(saved, without_idle_options(saved, saved_build(*file_, saved)));
}

Design detail::whole_design(const Trace& trace) {
  const Network saved = trace.network();
  return shortened(saved, saved_build(file_of(trace), saved).design);
}

Ranges Trace::ranges() const {
  Build build = saved_build(*file_, network());
  for (const auto& own : build.channel_ranges) build.ranges.erase(own.first);
  return build.ranges;
}

ChannelRanges Trace::channel_ranges() const {
  return saved_build(*file_, network()).channel_ranges;
}

std::optional<i64> Trace::input_spikes() const {
  return file_->read([](const h5::Group& root) {
    return root.group("design").attributes().find<i64>("input_spikes");
  });
}

Simulator Trace::simulator(const std::string& device) const {
  const Network saved = network();
  Build build = saved_build(*file_, saved);
  build.is_from_trace = true;
  build.input_rails = 0;  // each run says whether its inputs are streams
  return {saved, std::move(build), {.device = device}, nullptr};
}

Inputs Trace::inputs() const {
  return file_->read([&](const h5::Group& root) {
    const bool two_rails = root.group("design").attributes().find<i64>("input_rails") == 2;
    return two_rails ? Inputs(rails_in_front(root.dataset("inputs")))
                     : input_rows(root.dataset("inputs"), 0, samples());
  });
}

std::optional<Tensor<i64>> Trace::labels() const {
  return file_->read(
      [&](const h5::Group& root) { return for_each_sample(root, "labels", samples()); });
}

std::optional<Tensor<i64>> Trace::durations() const {
  return file_->read(
      [&](const h5::Group& root) { return for_each_sample(root, "durations", samples()); });
}

std::optional<State> Trace::state() const {
  return file_->read([](const h5::Group& root) {
    return root.has("state") ? std::optional(state_from(root.group("state").read())) : std::nullopt;
  });
}

Tensor<float> Trace::outputs() const {
  return file_->read([&](const h5::Group& root) {
    const h5::Dataset outputs = root.dataset("outputs");
    require_rows(outputs, "outputs", samples());
    return typed<float>(outputs.read_rows(0, samples()), "outputs");
  });
}

Record Trace::read(const std::string& layer, const ReadOptions& options) const {
  const std::vector<std::string>& recorded = signals_of(*file_, layer);
  std::vector<std::string> wanted = options.signals.empty() ? recorded : options.signals;
  if (recorded.back() == "spikes") std::ranges::replace(wanted, "output", "spikes");
  for (const std::string& signal : wanted) {
    if (std::ranges::count(recorded, signal) > 0) continue;
    fail("'", file_->name, "' has no signal '", signal, "' of '", layer, "'; it has ",
         listed(recorded));
  }
  require_between("the first row", options.first_row, 0, samples());
  const i64 rows = options.rows.value_or(samples() - options.first_row);
  require_between("the number of rows", rows, 0, samples() - options.first_row);
  return file_->read([&](const h5::Group& root) {
    Record record;
    for (const std::string& name : wanted) {
      const h5::Dataset dataset = root.group("records").group(layer).dataset(name);
      record[name] = signal_header(dataset, dataset_path(layer, name), samples());
      record[name].values = dataset.read_rows(options.first_row, rows);
    }
    return record;
  });
}

std::optional<double> Trace::accuracy() const { return saved_totals(*file_).accuracy; }
std::map<std::string, Clipping> Trace::clipping() const { return saved_totals(*file_).clipping; }
std::map<std::string, i64> Trace::overflows() const { return saved_totals(*file_).overflows; }

}  // namespace bitspike
