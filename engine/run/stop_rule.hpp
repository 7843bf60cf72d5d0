#pragma once

#include <algorithm>

#include "bitspike/engine/run/result.hpp"

namespace bitspike::detail {

/// Follows each sample until its leading output is a margin ahead. Threads may follow different
/// ones.
class StopRule {
 public:
  StopRule(double margin, i64 samples)
      : margin_(margin), cycles_(samples), predictions_(samples), has_stopped_(samples) {}

  /// `outputs` are those after so many `cycles`, of which `best` leads. Their totals so far are
  /// `share` of them.
  void follow(i64 sample, i64 cycles, const std::vector<double>& outputs, i64 best, double share) {
    if (has_stopped_[sample] != 0) return;
    cycles_[sample] = cycles;
    predictions_[sample] = best;
    if (best < 0) return;
    const auto is_close = [&](const double& other) {
      return &other != &outputs[best] && !((outputs[best] - other) * share >= margin_);
    };
    has_stopped_[sample] = std::ranges::none_of(outputs, is_close) ? 1 : 0;
  }

  Stopped outcome(const std::optional<Tensor<i64>>& labels,
                  const std::vector<i64>& silenced) const {
    std::vector<i64> predictions = predictions_;
    for (const i64 row : silenced) predictions[row] = -1;
    const Shape samples{std::ssize(cycles_)};
    Stopped stopped{{samples, cycles_}, {samples, predictions}};
    if (!labels) return stopped;
    i64 correct = 0;
    for (i64 row = 0; row < samples[0]; ++row)
      correct += predictions[row] == (*labels)[row] ? 1 : 0;
    stopped.correct = correct;
    return stopped;
  }

 private:
  double margin_;
  std::vector<i64> cycles_, predictions_;
  std::vector<char> has_stopped_;
};

}  // namespace bitspike::detail
