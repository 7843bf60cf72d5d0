#pragma once

#include <filesystem>
#include <memory>

#include "bitspike/engine/simulator.hpp"

namespace bitspike {

class Trace;
namespace detail {
class TraceFile;
const TraceFile& file_of(const Trace& trace);
}  // namespace detail

/// What to read of a layer. Row i of a trace is sample `first_sample() + i` of the data set.
struct ReadOptions {
  std::vector<std::string> signals = {};  ///< by default, all that were recorded
  std::int64_t first_row = 0;
  std::optional<std::int64_t> rows = {};  ///< by default, up to the last
};

/// A saved trace. Each call reads what it returns and no other signal, and the file is closed
/// between calls. Once it has been changed or replaced, they throw `FileError`.
class Trace {
 public:
  explicit Trace(const std::filesystem::path& path);

  /// The index of the first row in the whole data set.
  std::int64_t first_sample() const;
  std::int64_t samples() const;
  /// The name and description of the device that wrote it.
  const std::string& device() const;
  /// In the order in which they are computed. It can serve as `RunOptions::record`.
  const std::vector<Recording>& signals() const;

  Network network() const;
  /// It gives the same bits as the one that was run, and has that one's defaults filled in.
  Design design() const;
  Ranges ranges() const;
  ChannelRanges channel_ranges() const;
  std::optional<std::int64_t> input_spikes() const;
  /// The network in that design, with those ranges.
  Simulator simulator(const std::string& device = "auto") const;

  /// As the run was given them, but the state is in the units of the design.
  Inputs inputs() const;
  std::optional<Tensor<std::int64_t>> labels() const;
  std::optional<Tensor<std::int64_t>> durations() const;
  std::optional<State> state() const;

  /// As the run returned them.
  Tensor<float> outputs() const;
  Record read(const std::string& layer, const ReadOptions& options = {}) const;
  std::optional<double> accuracy() const;
  std::map<std::string, Clipping> clipping() const;
  std::map<std::string, std::int64_t> overflows() const;

 private:
  friend const detail::TraceFile& detail::file_of(const Trace& trace);

  std::shared_ptr<const detail::TraceFile> file_;
};

}  // namespace bitspike
