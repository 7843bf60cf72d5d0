#include "bitspike/engine/network/graph.hpp"

#include <algorithm>
#include <functional>

namespace bitspike::detail {
namespace {

constexpr std::int64_t max_nodes = 10'000;
constexpr std::int64_t max_loops = 1'000;
constexpr std::size_t max_name_bytes = 1'000;

void require_name(const std::string& name) {
  const auto control = [](unsigned char letter) { return letter < 0x20 || letter == 0x7F; };
  if (name.empty() || name.size() > max_name_bytes || std::ranges::any_of(name, control)) {
    fail("a node's name must have 1 to ", max_name_bytes, " bytes and no control character");
  }
  if (name == input_name) fail("no node can be named 'input': that is the network's input");
}

/// The nodes that `start` does not lead to, by way of `next`.
template <class Next>
std::vector<int> unreached(int start, int nodes, const Next& next) {
  std::set<int> seen{start};
  for (std::vector<int> open{start}; !open.empty();) {
    const int node = open.back();
    open.pop_back();
    for (const int other : next(node)) {
      if (seen.insert(other).second && other != Network::input) open.push_back(other);
    }
  }
  std::vector<int> rest;
  for (int node = 0; node < nodes; ++node) {
    if (!seen.contains(node)) rest.push_back(node);
  }
  return rest;
}

}  // namespace

Graph::Graph(const NamedLayers& layers, const std::vector<Edge>& edges,
             const std::optional<std::string>& output)
    : layers_(layers), sources_(layers.size()), targets_(layers.size() + 1) {
  require_between("the number of layers", std::ssize(layers), 1, max_nodes);
  for (const auto& [own, layer] : layers) {
    require_name(own);
    if (!positions_.emplace(own, positions_.size()).second) fail("two nodes are named '", own, "'");
  }
  connect(edges);
  cut_loops();
  sort();
  choose_output(output);
}

const std::string& Graph::name(int node) const {
  static const std::string input = input_name;
  return node == Network::input ? input : layers_[node].first;
}

std::vector<std::string> Graph::names(const std::vector<int>& nodes) const {
  std::vector<std::string> all(nodes.size());
  std::ranges::transform(nodes, all.begin(), [&](int node) { return name(node); });
  return all;
}

void Graph::connect(const std::vector<Edge>& edges) {
  for (const auto& edge : edges) {
    const auto position = [&](const std::string& wanted) {
      if (positions_.contains(wanted)) return positions_[wanted];
      std::vector<std::string> all;
      for (const auto& layer : layers_) all.push_back(layer.first);
      fail("the edge from '", edge.first, "' to '", edge.second, "' needs a node named '", wanted,
           "'; the nodes are ", listed(all));
    };
    const int from = edge.first == input_name ? Network::input : position(edge.first);
    const int to = position(edge.second);
    sources_[to].push_back(from);
    targets_[from + 1].push_back(to);
  }
  const auto by_name = [&](int a, int b) { return name(a) < name(b); };
  for (auto& each : targets_) std::ranges::sort(each, by_name);
  const int count = static_cast<int>(layers_.size());
  for (int to = 0; to < count; ++to) {
    if (sources_[to].empty()) {
      fail("no edge leads to '", name(to), "'; the network's input is named 'input'");
    }
    if (joining(*layers_[to].second) != nullptr) continue;
    std::ranges::sort(sources_[to], by_name);
    if (const auto twice = std::ranges::adjacent_find(sources_[to]); twice != sources_[to].end()) {
      fail("the edge from '", name(*twice), "' to '", name(to), "' is given twice");
    }
  }
  apart_ = unreached(Network::input, count, [&](int node) { return targets(node); });
  std::ranges::sort(apart_, by_name);
  roots_.insert(roots_.end(), apart_.begin(), apart_.end());
}

/// By a depth-first search in name order, along the edges that are not yet delayed.
std::vector<int> Graph::first_loop() const {
  std::vector<std::size_t> followed(targets_.size());
  std::vector<bool> on_path(targets_.size());
  for (const int root : roots_) {
    std::vector<int> path{root};
    while (!path.empty()) {
      const int node = path.back();
      on_path[node + 1] = followed[node + 1] < targets(node).size();
      if (!on_path[node + 1]) {
        path.pop_back();
        continue;
      }
      const int next = targets(node)[followed[node + 1]++];
      if (is_delayed(node, next)) continue;
      if (on_path[next + 1]) return {std::ranges::find(path, next), path.end()};
      path.push_back(next);
    }
  }
  return {};
}

void Graph::cut_loops() {
  for (std::vector<int> loop = first_loop(); !loop.empty(); loop = first_loop()) {
    const auto neuron = std::find_if(loop.rbegin(), loop.rend(), [&](int node) {
      return layers_[node].second->role() == Role::neuron;
    });
    if (neuron == loop.rend()) {
      fail("the edges form a loop without neurons, whose output could be delayed: ",
           listed(names(loop)));
    }
    const int next = neuron == loop.rbegin() ? loop.front() : *(neuron - 1);
    delayed_.emplace(*neuron, next);
    roots_.push_back(next);
    if (std::ssize(delayed_) > max_loops) fail("a network can have at most ", max_loops, " loops");
  }
}

void Graph::sort() {
  std::vector<std::ptrdiff_t> waiting;
  std::set<int> ready;
  for (int node = 0; node < std::ssize(layers_); ++node) {
    waiting.push_back(std::ranges::count_if(sources_[node], [&](int source) {
      return source != Network::input && !is_delayed(source, node);
    }));
    if (waiting[node] == 0) ready.insert(node);
  }
  while (!ready.empty()) {
    const int node = order_.emplace_back(ready.extract(ready.begin()).value());
    for (const int target : targets(node)) {
      if (!is_delayed(node, target) && --waiting[target] == 0) ready.insert(target);
    }
  }
}

void Graph::choose_output(const std::optional<std::string>& output) {
  std::vector<int> ends;
  for (int node = 0; node < std::ssize(layers_); ++node) {
    if (std::ranges::all_of(targets(node), [&](int to) { return is_delayed(node, to); })) {
      ends.push_back(node);
    }
  }
  // A node that no edge leaves at all cannot lead to another.
  const auto is_last = [&](int node) { return targets(node).empty(); };
  if (std::ranges::any_of(ends, is_last)) std::erase_if(ends, std::not_fn(is_last));
  if (output && !positions_.contains(*output)) {
    fail("the output must be one of the nodes, ", listed(names(order_)), ", not '", *output, "'");
  }
  if (!output && ends.size() > 1) {
    fail("a network has one output, but no ", is_last(ends[0]) ? "" : "undelayed ", "edge leaves ",
         listed(names(ends)), is_last(ends[0]) ? "" : "; say which is the output");
  }
  output_ = output ? positions_[*output] : ends[0];
  const auto idle =
      unreached(output_, static_cast<int>(layers_.size()), [&](int node) { return sources(node); });
  if (!idle.empty()) {
    fail("no path leads from ", listed(names(idle)), " to the output, '", name(output_), "'");
  }
}

}  // namespace bitspike::detail
