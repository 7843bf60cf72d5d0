#include "bitspike/engine/files/trace_file.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "bitspike/engine/compile/given_ranges.hpp"
#include "bitspike/engine/run/run_checks.hpp"

namespace bitspike::detail {
namespace {

/// In the order in which a layer computes them. One of a layer's own stands with "voltage".
constexpr std::array<std::string_view, 12> signal_order{
    "levels", "second_levels", "bits",    "streams", "cycle_counts", "rail_counts",
    "counts", "sums",          "current", "voltage", "spikes",       "output"};

/// What tells a file from its replacement, and from itself after a write. Zeros if there is none.
std::array<i64, 4> stamp_of(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return {static_cast<i64>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

}  // namespace

TraceFile::TraceFile(const std::filesystem::path& given)
    : name(given.string()),
      path_(given.empty() ? given : std::filesystem::absolute(given)),
      stamp_(stamp_of(path_)) {
  signals = read([&](const h5::Group& root) {
    const Fields header = root.attributes();
    first_sample = header.integer("first_sample");
    samples = root.dataset("inputs").shape()[0];
    require_sample_range(first_sample, samples);
    numerics = header.integer("numerics_version");
    device = header.word("device");
    return recordings_in(root);
  });
}

void TraceFile::require_unchanged() const {
  if (stamp_of(path_) == stamp_) return;
  fail<FileError>("cannot read '", path_.string(),
                  "': it has been changed or removed since it was opened; open it again");
}

std::vector<Recording> recordings_in(const h5::Group& root) {
  const h5::Group records = root.group("records");
  const Fields lists = records.attributes();
  std::multimap<i64, Recording> by_index;
  for (const std::string& layer : records.children()) {
    std::vector<std::string> signals = records.group(layer).children();
    const auto written = items_of(lists.find<std::string>(layer).value_or(""));
    const auto rank = [&](const std::string& signal) {
      const auto* known = std::ranges::find(signal_order, signal);
      if (known != signal_order.end()) return known;
      if (std::ranges::count(written, signal) == 0)
        fail("'", dataset_path(layer, signal), "' is none of the signals ", listed(signal_order));
      return std::ranges::find(signal_order, "voltage");
    };
    if (signals.empty()) continue;
    std::ranges::for_each(signals, rank);
    std::ranges::stable_sort(signals, {}, rank);
    by_index.emplace(root.group("network").group(layer).attributes().integer("index"),
                     Recording(layer, signals));
  }
  std::vector<Recording> found;
  found.reserve(by_index.size());
  for (const auto& [index, recording] : by_index) found.push_back(recording);
  return found;
}

std::optional<std::pair<std::string, std::string>> lost_signal(const h5::Group& root) {
  const h5::Group records = root.group("records");
  const Fields written = records.attributes();
  for (const auto& [layer, list] : written.values) {
    for (const std::string& signal : items_of(written.word(layer))) {
      if (!records.has(layer) || !records.group(layer).has(signal)) return {{layer, signal}};
    }
  }
  return {};
}

std::string dataset_path(const std::string& layer, const std::string& signal) {
  return text("records/", layer, "/", signal);
}

Build build_from(const Network& network, const Fields& resolved) {
  const i64 rails = resolved.find<i64>("input_rails").value_or(0);
  require_between("input_rails", rails, 0, network.has_state() ? 0 : 2);
  Design design = Float{};
  for (const auto& node : network.nodes()) {
    if (!has_own_design(*node.layer)) continue;
    explained(text("the design of '", node.name, "'"),
              [&] { design.layers[node.name] = arithmetic_from(resolved.group(node.name)); });
  }
  Build build(network, design, {}, resolved.find<i64>("input_spikes"));
  build.input_rails = static_cast<int>(rails);
  for (const Placement& placement : build.outline) {
    if (!has_use_for_range(placement)) continue;
    if (placement.welcomes_range) {
      if (const auto range = resolved.group(placement.name).find<double>("voltage_range"))
        build.ranges[placement.name] = *range;
      continue;
    }
    if (const auto each = resolved.group(placement.name).find<Tensor<float>>("variable_ranges")) {
      set_channel_ranges(network, {{placement.name, {each->begin(), each->end()}}}, build);
      continue;
    }
    if (placement.is_product) {
      const auto both = explained(text("the design of '", placement.name, "'"), [&] {
        return resolved.group(placement.name).get<Tensor<float>>("operand_ranges");
      });
      set_operand_ranges(network, placement, {both.begin(), both.end()}, build);
      continue;
    }
    const bool neurons = network.nodes()[placement.node].layer->role() == Role::neuron;
    const double range = explained(text("the design of '", placement.name, "'"), [&] {
      const Fields& own = resolved.group(placement.name);
      return own.get<double>(neurons                              ? "voltage_range"
                             : own.values.contains("asked_range") ? "asked_range"
                                                                  : "input_range");
    });
    if (const auto each = resolved.group(placement.name).find<Tensor<float>>("channel_ranges")) {
      set_channel_ranges(network, {{placement.name, {each->begin(), each->end()}}}, build);
      continue;
    }
    if (placement.needs_range || limits_spikes(placement, range))
      build.ranges[placement.name] = range;
  }
  require_ranges(network, build);
  return build;
}

Signal signal_header(const h5::Dataset& dataset, const std::string& name, i64 samples) {
  const Shape shape = dataset.shape();
  require_rows(dataset, name, samples);
  const Fields attributes = dataset.attributes();
  Signal header = explained(text("'", name, "'"), [&] {
    return Signal{dataset.read_rows(0, 0), items_of(attributes.word("axes")),
                  attributes.find<std::vector<double>>("scale").value_or(std::vector<double>()),
                  attributes.find<Shape>("neurons").value_or(Shape())};
  });
  if (header.axes.size() != shape.size()) {
    fail("'", name, "' has shape ", shape_text(shape), " but the axes ", listed(header.axes));
  }
  if (name.ends_with("/streams") || name.ends_with("/spikes")) typed<u64>(header.values, name);
  if (name.ends_with("/spikes")) {
    const i64 steps = shape.size() > 1 ? shape[1] : 0;
    require_shape(dataset, name, {samples, steps, words_for(element_count(header.neurons))});
  }
  return header;
}

void require_shape(const h5::Dataset& dataset, const std::string& name, const Shape& shape) {
  if (dataset.shape() == shape) return;
  fail("'", name, "' has shape ", shape_text(dataset.shape()), ", not ", shape_text(shape));
}

void require_rows(const h5::Dataset& dataset, const std::string& name, i64 samples) {
  require_shape(dataset, name, with_leading_axis(samples, without_leading_axis(dataset.shape())));
}

std::optional<Tensor<i64>> for_each_sample(const h5::Group& root, const std::string& name,
                                           i64 samples) {
  if (!root.has(name)) return {};
  require_shape(root.dataset(name), name, {samples});
  return typed<i64>(root.dataset(name).read_rows(0, samples), name);
}

Inputs input_rows(const h5::Dataset& inputs, i64 first, i64 count) {
  const AnyTensor rows = inputs.read_rows(first, count);
  if (const auto steps = inputs.attributes().find<i64>("steps")) {
    return Streams::from_words(typed<u64>(rows, "inputs"), *steps);
  }
  if (const auto repeats = inputs.attributes().find<i64>("repeats")) {
    return Inputs::repeated(typed<float>(rows, "inputs"), *repeats);
  }
  return typed<float>(rows, "inputs");
}

}  // namespace bitspike::detail
