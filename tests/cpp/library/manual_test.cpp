#include <gtest/gtest.h>

#include "bitspike/bitspike.hpp"

TEST(Manual, ItsExamplesRun) {
#include "manual_examples.inc"

  const Eigen::MatrixXf exact = (samples * w1.transpose()).cwiseMax(0) * w2.transpose();
  EXPECT_LT((outputs - exact).norm(), 0.05 * exact.norm());
}
