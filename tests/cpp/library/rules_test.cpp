#include <cmath>

#include "bitspike/core/rules/integers.h"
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

TEST(Rules, AnAccumulatorSaturatesOrWraps) {
  for (i64 sum = -700; sum <= 700; ++sum) {
    EXPECT_EQ(accumulated(sum, 8, 0), std::clamp<i64>(sum, -128, 127));
    EXPECT_EQ(accumulated(sum, 8, 1), static_cast<std::int8_t>(sum));
  }
}

TEST(Rules, Int8RequantisationEqualsThatIn128Bits) {
  Random random(5);
  const auto of_bits = [&](i64 most) {
    // Few significant bits make ties common.
    const i64 bits = random.between(0, most);
    const i64 zeros = random.between(0, bits);
    return random.between(1 - (i64{1} << (bits - zeros)), (i64{1} << (bits - zeros)) - 1) << zeros;
  };
  for (int trial = 0; trial < 200'000; ++trial) {
    const i64 sum = of_bits(45);
    const auto multiplier = static_cast<i32>(of_bits(31));
    const auto bias = static_cast<i32>(of_bits(31));
    const auto shift = static_cast<i32>(random.between(0, 62));
    const __int128_t exact = __int128_t{sum} * multiplier + bias;
    const __int128_t whole = exact >> shift;
    const __int128_t over_half = 2 * (exact - (whole << shift)) - (__int128_t{1} << shift);
    const bool up = over_half > 0 || (over_half == 0 && whole % 2 != 0);
    const auto expected =
        static_cast<i32>(std::clamp<__int128_t>(whole + (up ? 1 : 0) - 5, -128, 127));
    ASSERT_EQ(int8_of_wide_sum(sum, multiplier, bias, shift, -5), expected);
    if (sum == static_cast<i32>(sum)) {
      ASSERT_EQ(int8_of_sum(static_cast<i32>(sum), multiplier, bias, shift, -5), expected);
    }
  }
}

}  // namespace
}  // namespace bitspike::detail
