// docs/traces.md specifies the format.
#pragma once

#include "bitspike/engine/files/hdf5/file.hpp"
#include "bitspike/engine/run/executor.hpp"
#include "bitspike/engine/simulator.hpp"

namespace bitspike::detail {

/// Writes a trace as the run goes. Nothing appears under its name before `finish`.
class TraceWriter {
 public:
  /// The last probe is the network's output.
  TraceWriter(const std::filesystem::path& path, const Network& network, const Executor& executor,
              const std::vector<Probe>& probes, const Inputs& inputs, const Start& start);

  void append(const Block& block) const;
  void finish(const Result& result, const RunOptions& options);

 private:
  void write_inputs(const Block& block) const;

  const Program& program_;
  Inputs inputs_;  ///< in host memory
  h5::NewFile file_;
  std::vector<h5::Dataset> datasets_;  ///< one for each probe, then the inputs
};

std::vector<std::string> axes_of(const Program& program, const Probe& probe, bool is_output);

/// What a trace says about a signal, beside its values.
Fields signal_attributes(const Program& program, const Probe& probe, bool is_output);

/// What a trace says about a whole run: clipping, overflows, and how many were correct.
Fields run_totals(const Result& result);

/// Where a block's value starts in its dataset.
Shape origin_of(const Program& program, const Block& block, bool is_output);

}  // namespace bitspike::detail
