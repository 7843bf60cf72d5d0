// Few bits cannot serve both a short run and a state that goes on growing in a long one.
#pragma once

#include "bitspike/engine/calibration/calibration.hpp"

namespace bitspike::detail {

/// The layers that took their ranges from samples which ended before the states had settled.
struct ShortCalibration {
  /// A layer; the longest run that is like the calibration; the steps of a calibration that serves
  /// any run; and the share of its values that may miss its range.
  using Unsettled = std::tuple<std::string, double, double, double>;

  static ShortCalibration of(const Network& network, const Calibration::Findings& findings,
                             const Ranges& ranges);

  /// Refuses the result of a run that went on for longer, and outgrew such a range. Its samples
  /// took `sample_steps` in all, and the longest ended after `last_step`.
  void require_ranges_held(const Result& result, const Network& network, i64 sample_steps,
                           i64 last_step) const;

  i64 steps = 0;
  std::vector<Unsettled> unsettled;
};

}  // namespace bitspike::detail
