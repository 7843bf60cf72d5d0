#include "bitspike/gpu/driver/block_pool.hpp"
#include "support.hpp"

namespace bitspike::detail::gpu {
namespace {

/// How many blocks the second of two rounds has to make, if each takes so many at once.
int made_again(i64 cap_bytes, bool grows, int blocks) {
  const auto pool = std::make_shared<BlockPool>(cap_bytes, grows);
  int made = 0;
  for (int round = 0; round < 2; ++round) {
    made = 0;
    std::vector<Memory> held(blocks);
    for (Memory& block : held)
      block = pool->take(4096, [&](i64 /*size*/) { return std::make_shared<int>(++made); });
  }
  return made;
}

TEST(BlockPool, KeepsWhatFitsItsCap) {
  EXPECT_EQ(made_again(4096000, false, 1000), 0);
  EXPECT_EQ(made_again(4096000, false, 1003), 3);
}

TEST(BlockPool, ForTrainingKeepsAllThatAStepHeld) { EXPECT_EQ(made_again(4096, true, 1000), 0); }

}  // namespace
}  // namespace bitspike::detail::gpu
