// Every saved trace in tests/golden replays to the same bits on every back end.

#include "bitspike/engine/files/verify.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

class Golden : public BackendTest {};

TEST_P(Golden, TracesReplay) {
  int traces = 0;
  for (const auto& file : std::filesystem::directory_iterator(GOLDEN_FOLDER)) {
    if (file.path().extension() != ".h5") continue;
    EXPECT_NO_THROW(assert_replays(file.path(), backend().name()));
    ++traces;
  }
  EXPECT_GT(traces, 0);
}

ON_EVERY_BACKEND(Golden);

}  // namespace
}  // namespace bitspike::detail
