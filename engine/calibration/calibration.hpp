#pragma once

#include <tuple>

#include "bitspike/engine/calibration/survey.hpp"
#include "bitspike/engine/compile/lower.hpp"
#include "bitspike/engine/simulator.hpp"

namespace bitspike::detail {

/// Typical samples, with what they have shown so far: designs that need the same layers' ranges
/// share one run of them. It serves one network, on one thread at a time.
class Calibration {
 public:
  /// Passes each batch to its argument. It is called once for each run.
  using Samples = std::function<void(const std::function<void(const Inputs&)>&)>;

  struct Findings {
    std::map<std::string, Sightings> layers = {};
    i64 samples = 0;
    i64 steps = 0;  ///< of the longest
    float largest_input = 0;
    bool from_streams = false;  ///< whether they were the first layer's streams
  };

  explicit Calibration(Samples samples) : samples_(std::move(samples)) {}

  /// Checks the samples even if there are no layers.
  std::shared_ptr<const Findings> findings(const Network& network, const Build& build,
                                           const std::vector<std::string>& layers,
                                           const Device& device, const Progress& progress);

 private:
  Samples samples_;
  using Names = std::vector<std::string>;
  std::map<std::tuple<Names, Names, std::optional<i64>>, std::shared_ptr<const Findings>> kept_;
};

/// Those that need a range, and that `build` gives none.
std::vector<std::string> layers_to_calibrate(const Build& build);

/// Why those layers cannot be built without samples.
std::string missing_ranges_text(const Network& network, const Build& build);

/// For the neurons that are equations, and that `build` gives none: what calibration has seen of
/// them, and for an input that it has not seen, the most that spikes can make of it.
void add_variable_ranges(const Network& network, const Calibration::Findings& findings,
                         Build& build);

/// For each layer that needs a range: the one that `build` gives, or else the one that `rule`
/// finds.
Ranges complete_ranges(const Network& network, const Build& build,
                       const Calibration::Findings& findings, RangeRule rule);

/// For the products that were calibrated.
void add_operand_ranges(const Network& network, const Calibration::Findings& findings,
                        RangeRule rule, Build& build);

}  // namespace bitspike::detail
