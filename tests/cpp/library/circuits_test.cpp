// The C++ face of circuits and metrics. The Python tests hold each to its definition.

#include "bitspike/bitstream/circuits.hpp"

#include <gtest/gtest.h>

#include "bitspike/bitstream/encode.hpp"
#include "bitspike/bitstream/metrics.hpp"
#include "bitspike/engine/devices.hpp"

namespace bitspike {
namespace {

Streams stream(const std::vector<std::uint8_t>& bits) {
  return Streams::from_bits({{std::ssize(bits)}, bits});
}

TEST(Circuits, GatesAreOperators) {
  const Streams a = stream({0, 1, 0, 1});
  const Streams b = stream({0, 0, 1, 1});
  EXPECT_EQ(a & b, stream({0, 0, 0, 1}));
  EXPECT_EQ(a | b, stream({0, 1, 1, 1}));
  EXPECT_EQ(a ^ b, stream({0, 1, 1, 0}));
  EXPECT_EQ(~a, stream({1, 0, 1, 0}));
  EXPECT_NE(a, b);
  EXPECT_THROW(a & stream({1}), ArgumentError);
}

TEST(Circuits, OneGeneratorTurnsGatesIntoComparisons) {
  const Streams both = encode({{2}, {0.25F, 0.875F}}, 64, Sobol{}, Coding::Unipolar, device("cpu"));
  const Streams low = both[0];
  const Streams high = both[-1];
  EXPECT_EQ(scc(low, high)[0], 1);
  EXPECT_EQ(circuits::correlated_min(low, high), low);
  EXPECT_EQ(circuits::correlated_max(low, high), high);
  EXPECT_EQ(circuits::absolute_difference(low, high).decode()[0], 0.625);
  EXPECT_THROW(both[2], ArgumentError);
  EXPECT_THROW(low[0], ArgumentError);
}

TEST(Circuits, ATableIsAMachine) {
  const circuits::StateMachine parity({{2, 2}, {0, 1, 1, 0}}, {{2}, {0, 1}});
  EXPECT_EQ(parity({stream({1, 0, 1, 1, 0})}), stream({0, 1, 1, 0, 1}));
}

}  // namespace
}  // namespace bitspike
