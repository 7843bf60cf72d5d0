// What building a `Simulator` leaves for its runs.
#pragma once

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/compile/lower.hpp"
#include "bitspike/engine/run/executor.hpp"
#include "bitspike/engine/simulator.hpp"

namespace bitspike {

struct Simulator::Built {
  Built(const Network& of, detail::Build how, const Device& on)
      : network(of), build(std::move(how)), executor(detail::lower(network, build), on) {
    outputs_only(false, true);
  }

  /// Made once, since a run of a few steps can be as quick as planning it.
  const detail::Plan& outputs_only(bool from_streams, bool download) const {
    const std::lock_guard lock(mutex);
    const std::pair key(from_streams, download);
    const detail::Program& program = executor.program();
    if (!plans.contains(key)) {
      plans.emplace(
          key, executor.plan({download ? program.output : program.resident_output}, from_streams));
    }
    return plans.at(key);
  }

  /// The same design for inputs that are streams already.
  const Built& for_streams(int rails) const {
    const std::lock_guard lock(mutex);
    auto& variant = stream_variants[rails];
    if (!variant) {
      const detail::StandardFloatMode mode;
      detail::Build changed = build;
      changed.input_rails = rails;
      variant = std::make_unique<const Built>(network, changed, executor.device());
    }
    return *variant;
  }

  Network network;
  detail::Build build;
  detail::Executor executor;
  Ranges ranges;
  std::string why_no_numbers;  ///< if the first layer has no range, and so takes only streams
  float usual_magnitude = 0;   ///< of the inputs, if the ranges depend on it
  mutable std::once_flag has_warnings;
  mutable std::vector<std::string> warnings;
  mutable std::mutex mutex;
  mutable std::map<std::pair<bool, bool>, detail::Plan> plans;
  mutable std::map<int, std::unique_ptr<const Built>> stream_variants;
};

}  // namespace bitspike
