#include "bitspike/engine/calibration.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

namespace bitspike::detail {
namespace {

/// Without the sign, floats order as their bits do, with infinity and NaN on top.
u32 largest_magnitude_bits(const Tensor<float>& values) {
  u32 largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<u32>(value) << 1 >> 1);
  return largest;
}

}  // namespace

Ranges complete_ranges(const Network& network, const Design& design, Ranges given,
                       const std::optional<Tensor<float>>& calibration, const Device& device,
                       const Progress& progress) {
  std::vector<std::string> missing = layers_with_levels(network, design);
  std::erase_if(missing, [&](const std::string& name) { return given.contains(name); });
  if (missing.empty()) return given;
  if (!calibration || calibration->size() == 0) {
    fail(
        "a fixed-point or stochastic layer needs an input range: give calibration with at least "
        "one typical "
        "sample, or ranges for ",
        listed(missing));
  }

  const Executor executor(lower(network, Float{}, {}, true), device);
  const std::set<std::string> wanted(missing.begin(), missing.end());
  std::vector<Probe> probes = executor.program().layer_inputs;
  std::erase_if(probes, [&](const Probe& probe) { return !wanted.contains(probe.layer); });
  std::vector<u32> largest(probes.size());
  const auto take = [&](const Executor::Block& block) {
    for (std::size_t i = 0; i < probes.size(); ++i) {
      const auto& values = std::get<Tensor<float>>(block.values[i]);
      largest[i] = std::max(largest[i], largest_magnitude_bits(values));
    }
  };
  executor.run(executor.plan(probes), *calibration, {}, take, progress);

  for (std::size_t i = 0; i < probes.size(); ++i) {
    const auto range = std::bit_cast<float>(largest[i]);
    if (range == 0 || !std::isfinite(range)) {
      fail("layer '", probes[i].layer, "' sees ", range == 0 ? "only zeros" : "NaN or infinity",
           " on the calibration data, which gives it no input range; calibrate on typical samples, "
           "or give it one in ranges");
    }
    given[probes[i].layer] = range;
  }
  return given;
}

}  // namespace bitspike::detail
