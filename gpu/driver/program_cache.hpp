#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace bitspike::detail::gpu {

/// Compiled programs on disk, a file for each. Any number of processes may share a folder.
class ProgramCache {
 public:
  /// With an empty path nothing is kept.
  explicit ProgramCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// `bitspike` under `$XDG_CACHE_HOME`, or else under `~/.cache`.
  static ProgramCache of_user();

  bool keeps_programs() const { return !folder_.empty(); }

  /// None if the entry is missing, damaged, or was stored under another key.
  std::optional<std::string> load(const std::string& key) const;
  /// Does nothing if the folder cannot be written.
  void store(const std::string& key, const std::string& binary) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace bitspike::detail::gpu
