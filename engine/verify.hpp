#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "bitspike/core/shape.hpp"

namespace bitspike {

struct Verification {
  bool ok = false;
  /// One line: what was compared, or the first difference with both values.
  std::string message;

  /// Where a signal differs: the first layer that does, and its first sample and position.
  std::optional<std::string> layer = {}, signal = {};
  std::optional<std::int64_t> sample = {};  ///< its index in the whole data set
  std::optional<Shape> position = {};
};

/// Replays a trace and compares every recorded bit. Throws `FileError` only for a file that cannot
/// be read as a trace. `progress` is told the samples done and their total, and may throw.
Verification verify(const std::filesystem::path& path, const std::string& device = "auto",
                    const std::function<void(std::int64_t, std::int64_t)>& progress = {});

}  // namespace bitspike
