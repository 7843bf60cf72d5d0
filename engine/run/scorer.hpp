#pragma once

#include "bitspike/engine/run/executor.hpp"
#include "bitspike/engine/run/result.hpp"
#include "bitspike/engine/run/stop_rule.hpp"

namespace bitspike::detail {

/// Finishes the blocks of a run, which it is given in order, and keeps the totals over them.
class Scorer {
 public:
  /// `steps` is that of the whole run. By the `numerics` of version 1, padding is tallied, a
  /// sample whose outputs are all NaN predicts class 0, and one that NaN silenced is scored.
  Scorer(const Program& program, i64 steps, std::optional<Tensor<i64>> labels,
         std::optional<Tensor<i64>> durations, i64 numerics, StopRule* stops = nullptr);

  /// `first_row` counts through the labels. It zeroes the steps past each duration. If the program
  /// streams, it replaces the last value by the means over all cycles: none, before the last one.
  void take(Block& block, i64 first_row);

  /// What the executor must be told of the rows from `first_row` on: see `Start`.
  const i64* durations_from(i64 first_row) const;

  /// Fills in all but the outputs, the records and the state.
  void report(Result& result) const;

 private:
  /// Of one sample, so far.
  struct Running {
    std::vector<double> sums;
    std::vector<i64> right_steps = {};
  };

  i64 kept_steps(const Block& block, i64 row) const;
  void count_tallies(const Block& block, i64 first_row);
  void note_silenced(const Block& block, i64 first_row);
  bool is_silenced(i64 row) const;
  void zero_padding(Block& block, i64 first_row) const;
  void add_steps(const Block& block, i64 row, i64 first_row, Running& running) const;
  void add_outputs(Block& block, i64 first_row);

  const Program& program_;
  std::optional<Tensor<i64>> labels_, durations_;
  i64 numerics_;
  StopRule* stops_;  ///< which is told of each step, or null
  i64 outputs_;      ///< of one step, if they are to be added up
  Running under_way_;
  std::vector<i64> correct_;  ///< after each step
  Result totals_;
};

/// The shape of a run's outputs.
Shape outputs_shape(const Program& program, const Shape& inputs);

}  // namespace bitspike::detail
