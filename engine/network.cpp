#include "bitspike/engine/network.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace bitspike {

using namespace detail;

namespace {

using NamedLayers = std::vector<std::pair<std::string, AnyLayer>>;

constexpr const char* input_name = "input";
constexpr std::int64_t max_nodes = 10'000;
constexpr std::size_t max_name_bytes = 1'000;

NamedLayers named_by_kind(const std::vector<AnyLayer>& layers) {
  NamedLayers named;
  std::map<std::string, int> seen;
  for (const AnyLayer& layer : layers) {
    named.emplace_back(text(layer->kind(), ++seen[layer->kind()]), layer);
  }
  return named;
}

std::vector<Edge> chain(const NamedLayers& layers) {
  std::vector<Edge> edges;
  for (const auto& layer : layers) {
    edges.push_back({edges.empty() ? input_name : edges.back().second, layer.first});
  }
  return edges;
}

void require_name(const std::string& name) {
  const auto control = [](unsigned char letter) { return letter < 0x20 || letter == 0x7F; };
  if (name.empty() || name.size() > max_name_bytes || std::ranges::any_of(name, control)) {
    fail("a node's name must have 1 to ", max_name_bytes, " bytes and no control character");
  }
  if (name == input_name) fail("no node can be named 'input': that is the network's input");
}

/// The edges, between positions in the list of layers.
struct Graph {
  Graph(const NamedLayers& layers, const std::vector<Edge>& edges)
      : sources(layers.size()), targets(layers.size()) {
    require_between("the number of layers", std::ssize(layers), 1, max_nodes);
    std::map<std::string, int> positions;
    for (const auto& [name, layer] : layers) {
      require_name(name);
      if (!positions.emplace(name, positions.size()).second)
        fail("two nodes are named '", name, "'");
    }
    for (const auto& edge : edges) {
      const auto position = [&](const std::string& name) {
        if (positions.contains(name)) return positions[name];
        std::vector<std::string> names;
        for (const auto& layer : layers) names.push_back(layer.first);
        fail("the edge from '", edge.first, "' to '", edge.second, "' needs a node named '", name,
             "'; the nodes are ", listed(names));
      };
      const int from = edge.first == input_name ? Network::input : position(edge.first);
      const int to = position(edge.second);
      sources[to].emplace_back(edge.first, from);
      if (from != Network::input) targets[from].push_back(to);
    }
    for (std::size_t to = 0; to < layers.size(); ++to) {
      if (joining(*layers[to].second) != nullptr) continue;
      std::ranges::sort(sources[to]);
      if (const auto twice = std::ranges::adjacent_find(sources[to]); twice != sources[to].end()) {
        fail("the edge from '", twice->first, "' to '", layers[to].first, "' is given twice");
      }
    }
  }

  std::vector<std::vector<std::pair<std::string, int>>> sources;
  std::vector<std::vector<int>> targets;
};

std::vector<int> sources_first(const NamedLayers& layers, const Graph& graph) {
  std::vector<std::size_t> waiting;
  std::set<int> ready;
  for (int at = 0; at < std::ssize(layers); ++at) {
    if (graph.sources[at].empty()) {
      fail("no edge leads to '", layers[at].first, "'; the network's input is named 'input'");
    }
    waiting.push_back(std::ranges::count_if(
        graph.sources[at], [](const auto& source) { return source.second != Network::input; }));
    if (waiting[at] == 0) ready.insert(at);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const int target : graph.targets[order.back()]) {
      if (--waiting[target] == 0) ready.insert(target);
    }
  }
  std::vector<std::string> stuck;
  std::vector<std::string> ends;
  for (int at = 0; at < std::ssize(layers); ++at) {
    if (waiting[at] > 0) stuck.push_back(layers[at].first);
    if (graph.targets[at].empty()) ends.push_back(layers[at].first);
  }
  if (!stuck.empty()) fail("the edges form a loop, among or before ", listed(stuck));
  if (ends.size() > 1) fail("a network has one output, but no edge leaves ", listed(ends));
  return order;
}

void require_sample_shape(const char* what, const Shape& shape) {
  // Recorded streams add three axes.
  const std::int64_t count = element_count(shape);
  if (shape.empty() || shape.size() > 8 || count < 1 || count > max_layer_elements) {
    fail(what, " must have 1 to 8 axes and 1 to 2^28 elements, not shape ", shape_text(shape));
  }
}

}  // namespace

Network::Network(const std::vector<AnyLayer>& layers, const Shape& input_shape)
    : Network(named_by_kind(layers), chain(named_by_kind(layers)), input_shape) {}

Network::Network(const NamedLayers& layers, const std::vector<Edge>& edges, Shape input_shape)
    : input_shape_(std::move(input_shape)) {
  require_sample_shape("input_shape", input_shape_);
  const Graph graph(layers, edges);
  std::map<int, int> node_at{{input, input}};
  for (const int position : sources_first(layers, graph)) {
    std::vector<int> sources;
    for (const auto& source : graph.sources[position]) sources.push_back(node_at[source.second]);
    node_at[position] = static_cast<int>(nodes_.size());
    append(layers[position].first, layers[position].second, std::move(sources));
  }
}

void Network::append(const std::string& name, const AnyLayer& layer, std::vector<int> sources) {
  const auto shape_of = [&](int source) {
    return source == input ? input_shape_ : nodes_[source].output_shape;
  };
  explained(text("layer '", name, "'"), [&] {
    std::vector<Shape> shapes;
    for (const int source : sources) {
      shapes.push_back(shape_of(source));
      if (joining(*layer) == nullptr && shapes.back() != shapes[0]) {
        fail("its inputs add, but '", name_of(sources[0]), "' has shape ",
             shape_text(shape_of(sources[0])), " and '", name_of(source), "' has ",
             shape_text(shape_of(source)));
      }
    }
    const Shape output = detail::output_shape(*layer, shapes);
    require_sample_shape("its output", output);
    nodes_.push_back({name, layer, std::move(sources), output});
  });
}

std::string Network::name_of(int source) const {
  return source == input ? input_name : nodes_[source].name;
}

std::vector<std::string> Network::names() const {
  std::vector<std::string> all(nodes_.size());
  std::ranges::transform(nodes_, all.begin(), &Node::name);
  return all;
}

bool Network::has_state() const {
  return std::ranges::any_of(nodes_, [](const Node& node) { return node.layer->has_state(); });
}

std::vector<Edge> Network::edges() const {
  std::vector<Edge> all;
  for (const Node& to : nodes_) {
    for (const int source : to.sources) all.emplace_back(name_of(source), to.name);
  }
  return all;
}

const Network::Node& Network::node(const std::string& name) const {
  const auto found = std::ranges::find(nodes_, name, &Node::name);
  if (found == nodes_.end()) {
    fail("there is no layer named '", name, "'; the layers are ", listed(names()));
  }
  return *found;
}

}  // namespace bitspike
