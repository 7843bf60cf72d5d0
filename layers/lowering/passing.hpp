// What a design decides for a layer that takes or sends whole streams.
#pragma once

#include "bitspike/bitstream/blocks.hpp"
#include "bitspike/core/window.hpp"

namespace bitspike::detail {

/// What a layer asks of the streams that it is given.
struct StreamNeeds {
  int range_of = -1;  ///< the node whose range they take, or -1 where a block has set it
  double range = 0;   ///< what all ones stand for
  bool bipolar = false;
  bool rectified = false;        ///< whether nothing that reads them has a use for a negative value
  std::vector<int> covers = {};  ///< further nodes whose ranges they must hold
};

/// ACOUSTIC's pool, as the convolution before it computes it.
struct SkippedPool {
  Window window;
  Generator select;
};

struct Passing {
  /// The stochastic layer whose design governs the streams that reach this one.
  std::optional<int> origin = {};
  bool takes = false, sends = false;
  bool takes_regenerated = false;  ///< which are as good as those that it would make itself
  bool takes_ramps = false;        ///< a ramp has regenerated them
  /// Of the sum of its edges; of each edge where several add; and what its reader asks of it.
  StreamNeeds of_input = {}, of_edges = {}, of_output = {};
  std::optional<AnyBlock> block = {};
  std::string block_key = {};  ///< as the design names it
  /// Its work is done in the dense or convolution layer before, which then has one of these.
  bool is_absorbed = false;
  std::optional<AnyBlock> counted_by = {};
  std::optional<SkippedPool> skips = {};
};

}  // namespace bitspike::detail
