// Few bits cannot serve both a short run and a state that goes on growing in a long one.
#pragma once

#include "bitspike/engine/calibration/calibration.hpp"

namespace bitspike::detail {

/// The layers that took their ranges from samples which ended before the states had settled.
class ShortCalibration {
 public:
  ShortCalibration() = default;
  ShortCalibration(const Network& network, const Calibration::Findings& findings);

  /// Refuses the result of a run that went on for longer, and outgrew such a range. Its samples
  /// took `sample_steps` in all, and the longest ended after `last_step`.
  void require_ranges_held(const Result& result, const Network& network, i64 sample_steps,
                           i64 last_step) const;

 private:
  struct Unsettled {
    std::string layer;
    double longest_alike;  ///< of the runs that are like the calibration
    double needed;         ///< the steps of a calibration that serves any run
  };

  i64 steps_ = 0;
  std::vector<Unsettled> unsettled_;
};

}  // namespace bitspike::detail
