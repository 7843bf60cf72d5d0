// Reading, comparing and asserting traces from C++.

#include <unistd.h>

#include "bitspike/engine/files/verify.hpp"
#include "bitspike/layers/dense.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

class Traces : public testing::Test {
 protected:
  Traces() { std::filesystem::create_directory(folder); }
  ~Traces() override { std::filesystem::remove_all(folder); }

  Simulator seeded(i64 seed) const {
    return {network, Stochastic{70, Philox{seed}}, {.ranges = {{"dense1", 1}}, .device = "cpu"}};
  }

  Result write(i64 seed, const char* name) const {
    return seeded(seed).run(
        inputs,
        {.record = {{"dense1", {"streams", "counts"}}}, .trace = folder / name, .first_sample = 5});
  }

  std::filesystem::path folder = text(testing::TempDir(), "bitspike-traces-", ::getpid());
  Network network{{DenseLayer(Random(1).reals({3, 4}))}, {4}};
  Tensor<float> inputs = Random(2).reals({6, 4});
};

TEST_F(Traces, GiveBackTheRunUntilTheyAreReplaced) {
  const Result result = write(1, "a.h5");
  const Trace trace(folder / "a.h5");
  const Record some = trace.read("dense1", {.signals = {"counts"}, .first_row = 4});
  EXPECT_EQ(some.size(), 1);
  EXPECT_TRUE(std::ranges::equal(
      std::get<Tensor<i64>>(some.at("counts").values),
      std::get<Tensor<i64>>(result.records.at("dense1").at("counts").values).rows(4, 2)));
  const Result again =
      trace.simulator("cpu").run(trace.inputs(), {.first_sample = trace.first_sample()});
  EXPECT_TRUE(std::ranges::equal(again.outputs, result.outputs));
  EXPECT_THROW(trace.read("dense1", {.first_row = 4, .rows = 3}), ArgumentError);
  write(2, "a.h5");
  EXPECT_THROW(trace.outputs(), FileError);
}

TEST_F(Traces, OfTwoSeedsDifferFirstInTheirStreams) {
  const auto words = [](const Result& result) {
    return std::get<Tensor<u64>>(result.records.at("dense1").at("streams").values);
  };
  const Tensor<u64> a = words(write(1, "a.h5"));
  const Tensor<u64> b = words(write(2, "b.h5"));
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  const Verification found = compare(folder / "a.h5", folder / "b.h5");
  EXPECT_EQ(found.signal, "streams");
  EXPECT_EQ(found.cycle, (in_a - a.begin()) % 2 * 64 + std::countr_zero(*in_a ^ *in_b));
  EXPECT_TRUE(compare(folder / "a.h5", folder / "a.h5").ok);
}

TEST_F(Traces, HoldASimulatorToTheirBits) {
  write(1, "a.h5");
  EXPECT_NO_THROW(assert_replays(folder / "a.h5", seeded(1)));
  try {
    assert_replays(folder / "a.h5", seeded(2));
    ADD_FAILURE() << "another seed passed";
  } catch (const ReplayError& error) {
    for (const char* words : {"a.h5' does not replay", "layer 'dense1'", "sample 5", "cycle "}) {
      EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
    }
  }
}

}  // namespace
}  // namespace bitspike::detail
