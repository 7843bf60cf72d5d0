#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "bitspike/layers/layer.hpp"

namespace bitspike {

/// From the first node to the second. The name "input" stands for the network's input.
using Edge = std::pair<std::string, std::string>;

/// An immutable, validated graph of named layers with one input and one output.
class Network {
 public:
  struct Node {
    std::string name;
    AnyLayer layer;
    /// Earlier nodes, or `input`. Their outputs add, in the order of their names; but those of a
    /// `JoinLayer` are its operands, in the order of their edges.
    std::vector<int> sources;
    Shape output_shape;
  };
  static constexpr int input = -1;

  /// A chain, with nodes named by kind: "conv1", "relu1", "conv2", ...
  Network(const std::vector<AnyLayer>& layers, const Shape& input_shape);

  /// A graph without loops. Its output is the one node that no edge leaves.
  Network(const std::vector<std::pair<std::string, AnyLayer>>& layers,
          const std::vector<Edge>& edges, Shape input_shape);

  /// Each after its sources, and otherwise in the order given. The last is the output.
  const std::vector<Node>& nodes() const { return nodes_; }
  std::vector<std::string> names() const;
  std::vector<Edge> edges() const;

  /// Refuses an unknown name, and lists the real ones.
  const Node& node(const std::string& name) const;

  /// Whether a layer has state, so that the network runs on (batch, steps, ...).
  bool has_state() const;

  /// Of one sample, or of one step of it.
  const Shape& input_shape() const { return input_shape_; }
  const Shape& output_shape() const { return nodes_.back().output_shape; }

  /// Writes an HDF5 model. An existing file is replaced only once the new one is whole.
  void save(const std::filesystem::path& path) const;

 private:
  void append(const std::string& name, const AnyLayer& layer, std::vector<int> sources);
  std::string name_of(int source) const;

  Shape input_shape_;
  std::vector<Node> nodes_;
};

/// The network of an HDF5 model or trace.
Network load(const std::filesystem::path& path);

namespace detail {

Fields to_fields(const Network& network);
Network network_from(const Fields& fields);

}  // namespace detail
}  // namespace bitspike
