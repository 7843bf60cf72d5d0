#include "bitspike/engine/calibration/survey.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "bitspike/core/threads.hpp"
#include "bitspike/engine/calibration/settling.hpp"
#include "bitspike/engine/compile/lower.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

using Reach = Sightings::Reach;

float larger_magnitude(float a, float b) {
  return std::bit_cast<float>(std::max(magnitude_bits(a), magnitude_bits(b)));
}

/// Those of each node that a batch norm alone reads.
std::map<int, std::vector<double>> norm_factors(const Network& network) {
  const std::vector<int> readers = count_readers(network);
  std::map<int, std::vector<double>> factors;
  for (const Network::Node& node : network.nodes()) {
    if (const auto norm = sole_norm(node, readers)) factors[node.sources[0]] = norm->factor;
  }
  return factors;
}

/// Notes the filters' sizes, and returns the reach of each input channel.
std::vector<Reach> weigh(const Tensor<float>& weights, i64 channels,
                         const std::vector<double>& factors, Sightings& sightings) {
  const i64 filters = weights.shape()[0];
  const i64 read = weights.shape()[1];
  sightings.fan_in = weights.size() / filters;
  const i64 taps = sightings.fan_in / read;
  std::vector<double> by_weights(channels);
  std::vector<double> by_scales(channels);
  for (i64 filter = 0; filter < filters; ++filter) {
    const Tensor<float> own = weights.rows(filter, 1);
    FilterSize size{largest_magnitude(own), 0, factors.empty() ? 1 : std::abs(factors[filter])};
    const double scale = size.gain * size.largest;
    const i64 first = filter / (filters * read / channels) * read;
    for (i64 channel = 0; channel < read; ++channel) {
      double sum = 0;
      double squares = 0;
      for (const double weight : std::span(own.data() + channel * taps, taps)) {
        sum += std::abs(weight);
        squares += weight * weight;
      }
      size.mean += sum;
      by_weights[first + channel] += size.gain * size.gain * squares;
      by_scales[first + channel] += scale * scale * static_cast<double>(taps);
    }
    if (size.largest > 0) size.mean /= size.largest * static_cast<double>(sightings.fan_in);
    sightings.filters.push_back(size);
  }
  // That leaves room for 2^40 inputs in one bin.
  const double unit = std::ranges::max(by_scales) * 0x1p-24;
  std::vector<Reach> reach(channels);
  for (i64 channel = 0; channel < channels && std::isnormal(unit); ++channel) {
    reach[channel] = {static_cast<u64>(std::rint(by_weights[channel] / unit)),
                      static_cast<u64>(std::ceil(by_scales[channel] / unit))};
  }
  return reach;
}

/// `values` has whole pixels, channels last.
Sightings count(const Tensor<float>& values, const std::vector<Reach>& channels) {
  Sightings seen;
  std::vector<float>& largest = seen.largest_by_channel = std::vector<float>(channels.size());
  for (const float* pixel = values.begin(); pixel != values.end(); pixel += largest.size()) {
    for (std::size_t i = 0; i < largest.size(); ++i)
      largest[i] = larger_magnitude(largest[i], pixel[i]);
  }
  seen.largest = std::reduce(largest.begin(), largest.end(), 0.0F, larger_magnitude);
  Reach* bins = seen.reach_by_bin.data();
  for (const float* value = values.begin(); value != values.end();) {
    for (const Reach& reach : channels) {
      Reach& bin = bins[magnitude_bits(*value++) >> Sightings::low_bits];
      bin = {bin.by_weights + reach.by_weights, bin.by_scales + reach.by_scales};
    }
  }
  return seen;
}

void merge(const Sightings& part, Sightings& whole) {
  whole.largest = larger_magnitude(whole.largest, part.largest);
  whole.largest_by_channel.resize(part.largest_by_channel.size());
  std::ranges::transform(part.largest_by_channel, whole.largest_by_channel,
                         whole.largest_by_channel.begin(), larger_magnitude);
  for (int bin = 0; bin < Sightings::bins; ++bin) {
    whole.reach_by_bin[bin].by_weights += part.reach_by_bin[bin].by_weights;
    whole.reach_by_bin[bin].by_scales += part.reach_by_bin[bin].by_scales;
  }
}

}  // namespace

float largest_magnitude(const Tensor<float>& values) {
  i32 largest = 0;
  for (const float value : values) largest = std::max(largest, magnitude_bits(value));
  return std::bit_cast<float>(largest);
}

Survey::Survey(const Network& network, const std::vector<std::string>& layers,
               const std::vector<std::string>& repeated, std::optional<i64> input_spikes,
               const Device& device)
    : network_(network),
      executor_(lower(network, Build(network, Float{}, {}, input_spikes)), device),
      probes_(executor_.program().range_signals),
      settles_(layers_that_settle(network)) {
  for (const std::string& name : layers) {
    sightings_[name] = {};
    reach_by_channel_[name] = {{1, 1}};
    if (network.node(name).layer->role() == Role::product) sightings_[name].operands.resize(2);
  }
  std::erase_if(probes_, [&](const Probe& probe) { return !sightings_.contains(probe.layer); });
  for (const Probe& probe : probes_) {
    std::vector<float>& own = sightings_.at(probe.layer).largest_by_signal;
    places_.push_back(own.size());
    own.push_back(0);
    if (std::ranges::count(repeated, probe.layer) == 0) continue;
    settling_probes_.push_back(probe);
    settling_steps_ = std::max(settling_steps_, settling_steps(network, probe.layer));
  }
  const auto factors = norm_factors(network);
  parallel_for(std::ssize(layers), [&](i64 index) {
    const Network::Node& node = network.node(layers[index]);
    const auto* layer = node.layer->weighted();
    for (Sightings& operand : sightings_.at(node.name).operands)
      operand.fan_in = shape_of(network, node.sources[0]).back();
    if (layer == nullptr) return;
    const auto found = factors.find(static_cast<int>(&node - network.nodes().data()));
    reach_by_channel_.at(node.name) = weigh(
        layer->weights(), shape_of(network, node.sources[0])[0],
        found == factors.end() ? std::vector<double>() : found->second, sightings_.at(node.name));
  });
}

void Survey::add(const Inputs& samples, i64 first_sample, const Progress& progress) {
  const i64 steps = network_.has_state() ? samples.shape()[1] : 1;
  const bool is_short = steps < settling_steps_;
  State::ByLayer<std::vector<DeviceArray>> state;
  Largest largest;
  const auto take = [&](const Block& block) {
    if (is_short && block.is_last) append_state(executor_.program(), block, state);
    std::vector<std::pair<std::size_t, Tensor<float>>> pieces;
    for (std::size_t i = 0; i < probes_.size(); ++i) {
      const auto& values = std::get<Tensor<float>>(block.values[i]);
      const i64 channels = std::ssize(reach_by_channel_.at(probes_[i].layer));
      const Tensor<float> pixels = values.reshaped({values.size() / channels, channels});
      const i64 each = ceil_div(i64{1} << 17, channels);
      for (i64 first = 0; first < pixels.shape()[0]; first += each)
        pieces.emplace_back(i, pixels.rows(first, std::min(each, pixels.shape()[0] - first)));
    }
    std::mutex mutex;
    parallel_for(std::ssize(pieces), [&](i64 index) {
      const auto& [probe, values] = pieces[index];
      const std::string& layer = probes_[probe].layer;
      const Sightings seen = count(values, reach_by_channel_.at(layer));
      const std::lock_guard lock(mutex);
      Sightings& whole = sightings_.at(layer);
      merge(seen, whole);
      if (!whole.operands.empty()) merge(seen, whole.operands[places_[probe]]);
      float& own = whole.largest_by_signal[places_[probe]];
      own = larger_magnitude(own, seen.largest);
      largest[layer] = std::max(largest[layer], seen.largest);
    });
  };
  executor_.run(executor_.plan(probes_, samples.are_spike_trains()), samples, {first_sample},
                Delivery::blocks, take, progress);
  const auto settle = [&](const Largest& seen, i64 after) {
    for (const auto& [layer, size] : seen) {
      if (!settles_.contains(layer)) continue;
      double& settled = sightings_.at(layer).settled;
      settled = std::max(settled, size * growth_after(after, network_, layer));
    }
  };
  if (is_short) {
    Largest later;
    const i64 in_all = repeat(samples, first_sample, std::move(state), later);
    settle(later, in_all);
    std::erase_if(largest, [&](const auto& each) { return later.contains(each.first); });
  }
  settle(largest, steps);
}

i64 Survey::repeat(const Inputs& samples, i64 first_sample,
                   State::ByLayer<std::vector<DeviceArray>> state, Largest& largest) const {
  const Plan plan = executor_.plan(settling_probes_, samples.are_spike_trains());
  const auto take = [&](const Block& block) {
    if (block.is_last) append_state(executor_.program(), block, state);
    for (std::size_t i = 0; i < settling_probes_.size(); ++i) {
      float& own = largest[settling_probes_[i].layer];
      own = std::max(own, largest_magnitude(std::get<Tensor<float>>(block.values[i])));
    }
  };
  const i64 steps = samples.shape()[1];
  i64 done = steps;
  for (; done < settling_steps_; done += steps) {
    const State from = state_of_pieces(state, done);
    state.clear();
    executor_.run(plan, samples, {first_sample, &from}, Delivery::blocks, take);
  }
  return done;
}

}  // namespace bitspike::detail
