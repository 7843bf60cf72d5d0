// Every saved trace in tests/golden replays to the same bits on every back end.

#include "bitspike/engine/verify.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

class Golden : public BackendTest {};

TEST_P(Golden, TracesReplay) {
  int traces = 0;
  for (const auto& file : std::filesystem::directory_iterator(GOLDEN_FOLDER)) {
    if (file.path().extension() != ".h5") continue;
    const Verification replay = verify(file.path(), backend().name());
    EXPECT_TRUE(replay.ok) << file.path() << ": " << replay.message;
    ++traces;
  }
  EXPECT_GT(traces, 0);
}

ON_EVERY_BACKEND(Golden);

}  // namespace
}  // namespace bitspike::detail
