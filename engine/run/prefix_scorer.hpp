// What a network would predict if the streams of its last stochastic layer ended after any cycle.
#pragma once

#include "bitspike/engine/compile/placement.hpp"
#include "bitspike/engine/run/executor.hpp"
#include "bitspike/engine/run/stop_rule.hpp"

namespace bitspike::detail {

/// Whether that layer streams, and a `PrefixScorer` can follow it.
bool streams_to_the_end(const Network& network, const Build& build, const Program& program);

class PrefixScorer {
 public:
  /// Refuses a program whose prefixes mean nothing. `stops` is told of each cycle, unless it is
  /// null.
  PrefixScorer(const Network& network, const Build& build, const Executor& executor,
               std::optional<Tensor<i64>> labels, StopRule* stops);

  /// The values of the probe of the program's `prefixes`, for some samples.
  void take(const Tensor<i32>& counts, i64 first_sample);

  /// After each cycle.
  Tensor<i64> correct() const { return {{std::ssize(correct_)}, correct_}; }

 private:
  /// (cycles, elements)
  void write_values(const i32* counts, float* values) const;

  Prefixes prefixes_;
  std::optional<Tensor<i64>> labels_;
  StopRule* stops_;
  Shape shape_;                   ///< of the layer's output
  std::optional<Executor> tail_;  ///< of the layers after it
  Plan tail_plan_;
  std::vector<i64> correct_;
};

}  // namespace bitspike::detail
