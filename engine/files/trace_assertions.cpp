#include <cerrno>
#include <cstdlib>

#include "bitspike/engine/files/trace_difference.hpp"
#include "bitspike/engine/files/trace_file.hpp"

namespace bitspike {

using namespace detail;

namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "bitspike-XXXXXX") {
    if (::mkdtemp(path_.data()) != nullptr) return;
    fail<FileError>("cannot make '", path_, "': ", std::generic_category().message(errno));
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::filesystem::path path() const { return path_; }

 private:
  std::string path_;
};

Verification rerun(const Trace& trace, const Simulator& simulator) {
  const TemporaryFolder folder;
  const std::filesystem::path again = folder.path() / "trace.h5";
  try {
    simulator.run(trace.inputs(), {.labels = trace.labels(),
                                   .record = trace.signals(),
                                   .trace = again,
                                   .keep_records = false,
                                   .first_sample = trace.first_sample(),
                                   .state = trace.state(),
                                   .durations = trace.durations()});
  } catch (const ArgumentError& error) {
    return {false, text("the simulator cannot repeat the run: ", error.what())};
  }
  return compare_traces(trace, Trace(again), {"the trace", "the simulator"});
}

void require_ok(const std::filesystem::path& path, const Verification& found) {
  if (!found.ok) fail<ReplayError>("'", path.string(), "' does not replay: ", found.message);
}

}  // namespace

void assert_replays(const std::filesystem::path& path, const std::string& device) {
  require_ok(path, verify(path, device));
}

void assert_replays(const std::filesystem::path& path, const Simulator& simulator) {
  const Trace trace(path);
  require_ok(path, rerun(trace, simulator));
  // Only a replay keeps totals by older rules.
  if (file_of(trace).numerics < numerics_version) assert_replays(path, simulator.device().name());
}

}  // namespace bitspike
