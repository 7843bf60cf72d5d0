#pragma once

#include <string>
#include <vector>

#include "bitspike/gpu/driver/program.hpp"

namespace bitspike::detail::gpu {

/// How a product kernel divides its work. The kernel gets these as defines.
struct Tiling {
  int rows, filters;  ///< the sums that one work-group makes
  int threads, loaders;
  int stage_quads, stages;  ///< the width and number of the stages in local memory
  int resident;             ///< how many work-groups keep one compute unit busy
};

/// One way to compute products.
struct Tier {
  std::string name;
  std::string source;
  std::string defines = {};     ///< that choose its instructions in parts/mma.cl
  std::vector<Tiling> tilings;  ///< narrowest first
  /// The NVIDIA compute capabilities that have its instructions, or zeros if every device has.
  int min_capability, max_capability;
  bool needs_sm_90a;
  /// Bit-MACs of a GPU's compute unit in a second. Only rough, for choosing paths and chunk sizes.
  double unit_rate;

  bool has_tensor_cores() const { return min_capability > 0; }
  Recipe recipe(const Tiling& tiling) const;
  /// Empty if the hardware has its instructions.
  std::string why_unfit(const Hardware& hardware) const;
};

/// Fastest first.
const std::vector<Tier>& all_tiers();

}  // namespace bitspike::detail::gpu
