#include "bitspike/core/rules/exp.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace bitspike::detail {
namespace {

using Limits = std::numeric_limits<float>;

struct Function {
  const char* name;
  float (*ours)(float);
  double (*exact)(double);
  double ulps;
};

double exact_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double exact_silu(double x) { return std::isinf(x) && x < 0 ? -0.0 : x * exact_sigmoid(x); }

const std::array<Function, 5> functions{{
    {"exp", exp_real, [](double x) { return std::exp(x); }, 1.5},
    {"log", log_real, [](double x) { return std::log(x); }, 1},
    {"sigmoid", sigmoid_real, exact_sigmoid, 3},
    {"tanh", tanh_real, [](double x) { return std::tanh(x); }, 3},
    {"silu", silu_real, exact_silu, 3},
}};

/// Infinite for a wrong sign, a wrong infinity, or any NaN but the canonical one.
double error_in_ulps(const Function& function, float x) {
  const float ours = function.ours(x);
  const double exact = function.exact(x);
  if (std::isnan(exact)) return std::bit_cast<u32>(ours) == 0x7FC00000U ? 0 : Limits::infinity();
  if (std::isnan(ours) || std::signbit(ours) != std::signbit(exact)) return Limits::infinity();
  if (std::abs(exact) > Limits::max()) return std::isinf(ours) ? 0 : Limits::infinity();
  const int exponent = std::ilogb(std::max(std::abs(exact), double{Limits::min()}));
  return std::ldexp(std::abs(ours - exact), 23 - exponent);
}

TEST(Exp, StaysWithinItsBoundOverAllMagnitudes) {
  for (const Function& function : functions) {
    for (u64 bits = 0; bits < u64{1} << 32; bits += 4099) {
      const auto x = std::bit_cast<float>(static_cast<u32>(bits));
      ASSERT_LE(error_in_ulps(function, x), function.ulps) << function.name << " of " << x;
    }
  }
}

TEST(Exp, StaysWithinItsBoundAtTheEdges) {
  for (const Function& function : functions) {
    for (const float edge :
         {0.0F, Limits::denorm_min(), Limits::min(), 0.70710678F, 1.0F, 10.0F, 87.33655F, 88.72284F,
          103.9721F, 108.6F, 120.0F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
      for (const float x : {std::nextafter(edge, 0.0F), edge, std::nextafter(edge, 200.0F)}) {
        EXPECT_LE(error_in_ulps(function, x), function.ulps) << function.name << " of " << x;
        EXPECT_LE(error_in_ulps(function, -x), function.ulps) << function.name << " of " << -x;
      }
    }
  }
}

TEST(Exp, IsExactWhereItMatters) {
  EXPECT_EQ(exp_real(0), 1.0F);
  EXPECT_EQ(log_real(1), 0.0F);
  EXPECT_EQ(sigmoid_real(0), 0.5F);
  EXPECT_EQ(exp_real(-Limits::infinity()), 0.0F);
  EXPECT_EQ(sigmoid_real(Limits::infinity()), 1.0F);
  EXPECT_EQ(tanh_real(-Limits::infinity()), -1.0F);
}

}  // namespace
}  // namespace bitspike::detail
