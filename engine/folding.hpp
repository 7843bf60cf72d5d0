#pragma once

#include "bitspike/engine/network.hpp"
#include "bitspike/layers/design.hpp"

namespace bitspike::detail {

/// The nodes as `design` builds them. Where it folds a batch norm, the layer before has new weights
/// and the batch norm passes its input on.
struct BuiltNodes {
  BuiltNodes(const Network& network, const Design& design);

  std::vector<Network::Node> nodes;
  /// What the resolved design says of that, for each node.
  std::vector<Fields> notes;
};

/// How many edges leave each node.
std::vector<int> count_readers(const std::vector<Network::Node>& nodes);

}  // namespace bitspike::detail
