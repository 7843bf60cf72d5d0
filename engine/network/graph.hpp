// The edges of a network: checked, with its loops cut, and its nodes in order.
#pragma once

#include <optional>
#include <set>

#include "bitspike/engine/network/network.hpp"

namespace bitspike::detail {

using NamedLayers = std::vector<std::pair<std::string, AnyLayer>>;

inline constexpr const char* input_name = "input";

/// Nodes are positions in the list of layers, or `Network::input`.
class Graph {
 public:
  Graph(const NamedLayers& layers, const std::vector<Edge>& edges,
        const std::optional<std::string>& output);

  /// Each after the sources of its undelayed edges, and otherwise in the order given.
  const std::vector<int>& order() const { return order_; }
  int output() const { return output_; }
  /// The nodes that the input does not lead to: loops that drive themselves, and what they feed.
  const std::vector<int>& apart() const { return apart_; }
  /// In the order in which they add, or are a `JoinLayer`'s operands.
  const std::vector<int>& sources(int node) const { return sources_[node]; }
  const std::vector<int>& targets(int node) const { return targets_[node + 1]; }
  bool is_delayed(int from, int to) const { return delayed_.contains({from, to}); }

 private:
  const std::string& name(int node) const;
  std::vector<std::string> names(const std::vector<int>& nodes) const;
  void connect(const std::vector<Edge>& edges);
  std::vector<int> first_loop() const;
  void cut_loops();
  void sort();
  void choose_output(const std::optional<std::string>& output);

  const NamedLayers& layers_;
  std::map<std::string, int> positions_;
  std::vector<std::vector<int>> sources_, targets_;
  std::set<std::pair<int, int>> delayed_;
  std::vector<int> roots_{Network::input}, order_, apart_;
  int output_ = 0;
};

}  // namespace bitspike::detail
