#include "bitspike/engine/calibration/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/engine/calibration/real_network.hpp"
#include "bitspike/engine/compile/given_ranges.hpp"
#include "bitspike/engine/run/run_checks.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

/// The numbers that the first layer's streams stand for, as it would take them.
Tensor<float> values_of_streams(const Inputs& inputs, const Network& network, const Build& build) {
  const Stochastic& reader = stream_reader(network, build.design);
  const bool two_rails =
      sample_major(inputs, network, reader).shape().size() == network.input_shape().size() + 2;
  const Coding coding =
      two_rails || reader.coding == Coding::Bipolar ? reader.coding : Coding::Unipolar;
  const auto given = build.ranges.find(network.nodes()[0].name);
  const bool levels = reader.input_levels.scale == Levels::Scale::Given;
  const double top = input_top(reader).value();
  const double one = levels ? top : given == build.ranges.end() ? 1 : given->second;
  const double zero = levels && coding == Coding::Bipolar ? top : 0;
  const Tensor<double> shares = Streams({inputs.values()}, reader.length).decode(coding);
  std::vector<float> values;
  for (const double share : shares) values.push_back(static_cast<float>(zero + share * one));
  return {shares.shape(), std::move(values)};
}

/// Gives one step to samples that have no axis of steps, if more would show the layers nothing new.
Inputs with_steps(const Inputs& samples, const Network& network,
                  const std::vector<std::string>& layers) {
  const Shape shape = samples.shape();
  if (!network.has_state() || samples.are_spike_trains() || packed_counts_of(samples) ||
      shape.empty() || without_leading_axis(shape) != network.input_shape())
    return samples;
  std::set<int> steady{Network::input};
  for (int at = 0; at < std::ssize(network.nodes()); ++at) {
    const Network::Node& node = network.nodes()[at];
    const auto is_steady = [&](int source) { return steady.contains(source); };
    if (!node.layer->has_state() && std::ranges::all_of(node.sources, is_steady)) {
      steady.insert(at);
    } else if (std::ranges::count(layers, node.name) > 0) {
      fail("calibration has no axis of steps, and the range of layer '", node.name,
           "' depends on how long each sample lasts. If it is one sequence, it needs a batch axis "
           "in front. If it is a batch of samples, give each as many steps as the runs will "
           "have, as a Simulator's calibration_steps does");
    }
  }
  return held_for(1, "calibration", samples, network);
}

/// With the layers that welcome a range, and that `build` gives none.
std::vector<std::string> with_welcome_ranges(std::vector<std::string> layers, const Build& build) {
  for (const Placement& placement : build.outline) {
    if (placement.welcomes_range && !build.ranges.contains(placement.name))
      layers.push_back(placement.name);
  }
  return layers;
}

void require_magnitude(const Sightings& seen, const Network& network, const Placement& placement) {
  if (seen.largest == 0 || !std::isfinite(seen.largest)) {
    fail("layer '", placement.name, "' sees ", seen.largest == 0 ? "only zeros" : "NaN or infinity",
         " on the calibration data, which gives it no input range; calibrate on typical samples, "
         "or give it one in ranges",
         std::isnan(seen.largest) && network.has_state() ? padding_advice : "");
  }
}

float range_from(const Sightings& seen, const Network& network, const Placement& placement,
                 RangeRule rule) {
  require_magnitude(seen, network, placement);
  if (placement.is_product) {
    for (const Sightings& operand : seen.operands) require_magnitude(operand, network, placement);
    return seen.largest;
  }
  // An integrator that once overflows is wrong from then on.
  const bool clips = network.nodes()[placement.node].layer->role() != Role::neuron;
  return rule == RangeRule::LeastError && clips ? least_error_range(seen, placement) : seen.largest;
}

/// The most that a node can give, if that is spikes or their weighted sums.
std::optional<double> bound_from_spikes(const Network& network, const Build& build, int source) {
  if (source == Network::input) return build.input_spikes;
  const Network::Node& node = network.nodes()[source];
  const WeightedLayer* layer = node.layer->weighted();
  std::optional<Counts> spikes = build.outline[source].spikes;
  if (layer == nullptr) spikes = node.layer->counts(spikes, shape_of(network, node.sources[0]));
  if (!spikes) return {};
  const double most = static_cast<double>(spikes->top) / static_cast<double>(spikes->divisor);
  if (layer == nullptr) return most;
  double largest = 0;
  for (i64 filter = 0; filter < layer->bias().size(); ++filter) {
    double sum = std::abs(layer->bias()[filter]);
    for (const double weight : layer->weights().rows(filter, 1)) sum += most * std::abs(weight);
    largest = std::max(largest, sum);
  }
  return largest;
}

/// For each input of neurons that are equations.
std::vector<std::optional<double>> input_bounds(const Network& network, const Build& build,
                                                const Network::Node& node) {
  std::vector<std::optional<double>> bounds;
  for (const int source : node.sources) {
    const std::optional<double> own = bound_from_spikes(network, build, source);
    if (bounds.empty() || joining(*node.layer) != nullptr) {
      bounds.push_back(own);
    } else {
      bounds[0] = bounds[0] && own ? std::optional(*bounds[0] + *own) : std::nullopt;
    }
  }
  return bounds;
}

}  // namespace

std::shared_ptr<const Calibration::Findings> Calibration::findings(
    const Network& network, const Build& build, const std::vector<std::string>& layers,
    const Device& device, const Progress& progress) {
  const std::vector<std::string> surveyed = with_welcome_ranges(layers, build);
  const auto real = surveyed.empty() ? std::nullopt : real_network(network, build);
  const std::vector<std::string> repeated = with_welcome_ranges({}, build);
  const std::tuple key(surveyed, repeated, build.input_spikes);
  if (!real && kept_.contains(key)) return kept_.at(key);

  std::optional<Survey> survey;
  const auto found = std::make_shared<Findings>();
  samples_([&](const Inputs& batch) {
    const StandardFloatMode mode;
    found->from_streams = batch.are_spike_trains() && !network.has_state();
    const Inputs samples = found->from_streams ? Inputs(values_of_streams(batch, network, build))
                                               : with_steps(batch, network, layers);
    require_batch("calibration", samples, network);
    require_spikes("the calibration data", samples, build.input_spikes);
    if (element_count(samples.shape()) == 0) return;
    // A sample without steps says nothing of how large a state gets.
    if (const auto& wanted = samples.shape() == batch.shape() ? surveyed : layers;
        !wanted.empty()) {
      if (!survey)
        survey.emplace(real.value_or(network), wanted, repeated, build.input_spikes, device);
      survey->add(samples, found->samples, [&](i64 done) {
        if (progress) progress(found->samples + done);
      });
      if (!layers.empty() && !samples.are_spike_trains()) {
        found->largest_input =
            std::max(found->largest_input, largest_magnitude(samples.values().tensor<float>()));
      }
    }
    found->samples += samples.shape()[0];
    if (network.has_state()) found->steps = std::max(found->steps, samples.shape()[1]);
  });
  if (survey) found->layers = std::move(*survey).sightings();
  if (!real && !found->from_streams) kept_[key] = found;
  return found;
}

std::vector<std::string> layers_to_calibrate(const Build& build) {
  std::vector<std::string> layers = layers_with_ranges(build);
  std::erase_if(layers, [&](const std::string& name) { return build.ranges.contains(name); });
  return layers;
}

std::string missing_ranges_text(const Network& network, const Build& build) {
  return text(
      "a fixed-point or stochastic layer needs an input range: give calibration with at least "
      "one typical sample, or ranges for ",
      listed(layers_to_calibrate(build)),
      network.has_state() && !build.input_spikes
          ? "; if the inputs are spikes, say so with input_spikes"
          : "");
}

void add_variable_ranges(const Network& network, const Calibration::Findings& findings,
                         Build& build) {
  for (const std::string& name : layers_to_calibrate(build)) {
    const Network::Node& node = network.node(name);
    if (!takes_variable_ranges(node)) continue;
    const auto bounds = input_bounds(network, build, node);
    std::vector<double> ranges(bounds.size());
    if (const auto seen = findings.layers.find(name); seen != findings.layers.end()) {
      ranges.assign(seen->second.largest_by_signal.begin(), seen->second.largest_by_signal.end());
    } else if (!std::ranges::all_of(bounds, [](const auto& own) { return own.has_value(); })) {
      continue;
    }
    const auto is_unbounded = [](double range) { return !std::isfinite(range); };
    const auto variables = ranges.begin() + std::ssize(bounds);
    if (std::any_of(ranges.begin(), variables, is_unbounded)) continue;
    // The run counts such a step as an overflow.
    std::replace_if(variables, ranges.end(), is_unbounded, 0.0);
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      if (ranges[i] == 0) ranges[i] = bounds[i].value_or(0);
    }
    if (std::ranges::max(ranges) > 0) set_channel_ranges(network, {{name, ranges}}, build);
  }
}

void add_operand_ranges(const Network& network, const Calibration::Findings& findings,
                        RangeRule rule, Build& build) {
  for (const Placement& placement : build.outline) {
    const auto seen = findings.layers.find(placement.name);
    if (seen == findings.layers.end() || !placement.is_product) continue;
    const std::vector<Sightings>& operands = seen->second.operands;
    const std::vector<double> both =
        rule == RangeRule::LeastError
            ? least_error_ranges(seen->second, placement)
            : std::vector<double>{operands[0].largest, operands[1].largest};
    set_operand_ranges(network, placement, both, build);
  }
}

Ranges complete_ranges(const Network& network, const Build& build,
                       const Calibration::Findings& findings, RangeRule rule) {
  Ranges ranges;
  for (const std::string& name : layers_with_ranges(build)) {
    if (build.ranges.contains(name)) {
      ranges[name] = static_cast<float>(build.ranges.at(name));
    } else if (findings.from_streams && name == network.nodes()[0].name) {
      ranges[name] = 1;
    } else if (!findings.layers.contains(name)) {
      fail(missing_ranges_text(network, build));
    }
  }
  for (const Placement& placement : build.outline) {
    const auto seen = findings.layers.find(placement.name);
    if (seen == findings.layers.end() || ranges.contains(placement.name)) continue;
    if (placement.welcomes_range && seen->second.largest == 0) continue;
    Heartbeat::checkpoint();
    ranges[placement.name] = range_from(seen->second, network, placement, rule);
  }
  return ranges;
}

}  // namespace bitspike::detail
