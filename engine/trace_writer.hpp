// docs/files.md specifies the format.
#pragma once

#include "bitspike/engine/executor.hpp"
#include "bitspike/engine/hdf5/file.hpp"
#include "bitspike/engine/network.hpp"
#include "bitspike/engine/result.hpp"

namespace bitspike::detail {

/// Writes a trace as the run goes. Nothing appears under its name before `finish`.
class TraceWriter {
 public:
  /// The last probe is the network's output.
  TraceWriter(const std::filesystem::path& path, const Network& network, const Executor& executor,
              const std::vector<Probe>& probes, const Shape& inputs, const Start& start);

  void append(const Executor::Block& block) const;
  void finish(const Result& result, const std::optional<Tensor<i64>>& labels);

 private:
  h5::NewFile file_;
  std::vector<h5::Dataset> datasets_;  ///< one for each probe, then the inputs
};

/// What a trace says about a signal, beside its values.
Fields signal_attributes(const Program& program, const Probe& probe);

/// What a trace says about a whole run: clipping, overflows, and how many were correct.
Fields run_totals(const Result& result);

void add_tallies(Result& result, const Program& program, const Executor::Block& block);

}  // namespace bitspike::detail
