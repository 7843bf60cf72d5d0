#pragma once

#include "bitspike/engine/network/network.hpp"
#include "bitspike/layers/design/design.hpp"

namespace bitspike::detail {

/// The nodes as `design` builds them. Where it folds a batch norm, the layer before has new weights
/// and the batch norm passes its input on.
struct BuiltNodes {
  /// Without `with_weights`, a layer that is folded into keeps its own, which saves time.
  BuiltNodes(const Network& network, const Design& design, bool with_weights = true);

  std::vector<Network::Node> nodes;
  /// For each node that a batch norm could be folded into, whether it is.
  std::vector<std::optional<bool>> folds;
  std::vector<std::optional<std::string>> folded_into;
  std::vector<int> readers;
};

/// How many edges leave each node. The output has one more.
std::vector<int> count_readers(const Network& network);

/// What the node does, if it is affine and its only source is a node that nothing else reads.
std::optional<Affine> sole_norm(const Network::Node& node, const std::vector<int>& readers);

}  // namespace bitspike::detail
