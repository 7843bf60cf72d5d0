#include "bitspike/engine/calibration/real_network.hpp"

#include "bitspike/layers/batch_norm.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

/// A level k stands for (k - zero) / one.
struct LevelMeaning {
  float zero, one;
};

LevelMeaning meaning_of(const Stochastic& design, const Generator& generator) {
  const auto top = static_cast<float>(i32{1} << width_of(generator, design.length));
  return design.coding == Coding::Bipolar ? LevelMeaning{top / 2, top / 2} : LevelMeaning{0, top};
}

std::optional<Tensor<float>> real_weights(const Tensor<float>& weights, const Stochastic& design) {
  std::vector<float> reals;
  if (const auto* given = std::get_if<GivenStreams>(&design.weights)) {
    require_weight_shape(*given, design.coding, weights.shape());
    const auto decoded = Streams::from_words(given->words, given->length).decode(design.coding);
    for (const double value : decoded) reals.push_back(static_cast<float>(value));
  } else if (design.weight_levels.scale == Levels::Scale::Given) {
    const auto [zero, one] = meaning_of(design, design.weights);
    for (const float level : weights) reals.push_back((level - zero) / one);
  } else {
    return {};
  }
  return Tensor(weights.shape(), std::move(reals));
}

BatchNormLayer reading_levels(const Stochastic& design, i64 channels) {
  const auto each = [&](float value) { return Tensor({channels}, std::vector(channels, value)); };
  const auto [zero, one] = meaning_of(design, design.inputs);
  return {each(zero), each(one * one), {}, {}, 0};
}

}  // namespace

std::optional<Network> real_network(const Network& network, const Build& build) {
  std::vector<std::pair<std::string, AnyLayer>> layers;
  std::vector<Edge> edges = network.edges();
  const std::vector<std::string> names = network.names();
  bool differs = false;
  for (const Placement& placement : build.outline) {
    const Network::Node& node = network.nodes()[placement.node];
    layers.emplace_back(node.name, node.layer);
    const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
    const auto* layer = node.layer->weighted();
    if (design == nullptr || layer == nullptr) continue;
    const auto weights = explained(text("layer '", node.name, "'"),
                                   [&] { return real_weights(layer->weights(), *design); });
    if (weights) {
      layers.back().second = layer->with(*weights, layer->bias());
      differs = true;
    }
    if (design->input_levels.scale != Levels::Scale::Given || !placement.encodes) continue;
    std::string reader = text("levels ", placement.node);
    while (std::ranges::count(names, reader) > 0) reader += "'";
    layers.emplace_back(reader, reading_levels(*design, shape_of(network, node.sources[0])[0]));
    for (Edge& edge : edges) {
      if (edge.second == node.name) edge.second = reader;
    }
    edges.emplace_back(reader, node.name);
    differs = true;
  }
  if (!differs) return {};
  return Network(layers, edges, network.input_shape(), network.output().name);
}

}  // namespace bitspike::detail
