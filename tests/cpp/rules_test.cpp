#include <cmath>

#include "bitspike/core/rules/levels.h"
#include "support.hpp"

namespace bitspike::detail {
namespace {

TEST(Rules, ShiftsAndMeansRoundHalfToEven) {
  for (i64 value = -300; value <= 300; ++value) {
    for (int shift = 0; shift <= 6; ++shift) {
      EXPECT_EQ(shift_half_even(value, shift), std::lrint(std::ldexp(value, -shift)));
    }
    for (int count = 1; count <= 12; ++count) {
      EXPECT_EQ(mean_level(value, count), std::lrint(static_cast<double>(value) / count));
    }
  }
}

TEST(Rules, LevelsSaturateWithoutWrapping) {
  constexpr i32 most = 2147483647;
  EXPECT_EQ(level_of_sum(most, (1 << 30) - 1, i64{1} << 61, 0), most);
  EXPECT_EQ(level_of_sum(-most, (1 << 30) - 1, -(i64{1} << 61), 0), -most);
  EXPECT_EQ(level_of_sum(most, (1 << 30) - 1, i64{1} << 61, 62), 1);
  EXPECT_EQ(level_of_real(-INFINITY, 256), -(1 << 30));
}

}  // namespace
}  // namespace bitspike::detail
