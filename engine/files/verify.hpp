// Holding a trace against a replay, a simulator or another trace.
#pragma once

#include <array>
#include <functional>
#include <stdexcept>
#include <variant>

#include "bitspike/engine/files/trace.hpp"

namespace bitspike {

struct Verification {
  bool ok = false;
  /// One line: what was compared, or the first difference with both values.
  std::string message;

  /// Where a signal differs: the first layer that does, and its first sample and position.
  std::optional<std::string> layer = {}, signal = {};
  std::optional<std::int64_t> sample = {};  ///< its index in the whole data set
  std::optional<Shape> position = {};       ///< within the sample, as the trace holds it
  std::optional<std::int64_t> bit = {};     ///< the lowest that differs in the element there
  /// The same place, where the signal has steps or cycles, or is spikes.
  std::optional<std::int64_t> step = {}, cycle = {}, neuron = {};
  /// Of the (first) trace, and of the other side. Of streams and spikes, the two bits.
  std::optional<std::array<std::variant<std::int64_t, double>, 2>> values = {};
};

/// Replays a trace and compares every recorded bit. Throws `FileError` only for a file that cannot
/// be read as a trace. `progress` is told the samples done and their total, and may throw.
Verification verify(const std::filesystem::path& path, const std::string& device = "auto",
                    const std::function<void(std::int64_t, std::int64_t)>& progress = {});

/// Compares all that two traces hold but who wrote them, in bounded memory. Whatever else differs,
/// it looks for the first differing bit in the signals and samples that they have in common.
Verification compare(const Trace& a, const Trace& b);
inline Verification compare(const std::filesystem::path& a, const std::filesystem::path& b) {
  return compare(Trace(a), Trace(b));
}

/// A trace no longer replays.
class ReplayError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `verify` for a test: throws `ReplayError` with the file's name and the first difference.
void assert_replays(const std::filesystem::path& path, const std::string& device = "auto");

/// The same, unless `simulator` writes that very trace when it is run on the trace's inputs.
void assert_replays(const std::filesystem::path& path, const Simulator& simulator);

}  // namespace bitspike
