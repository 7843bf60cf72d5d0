// The product of two computed values on every back end, against the scalar back end.

#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

std::vector<MatMul> awkward_products() {
  return {{1, 1, 1, 1},    {3, 5, 7, 3},  {2, 13, 65, 33},
          {1, 1, 300, 17}, {5, 34, 2, 1}, {2, 63, 37, 70}};
}

TEST_P(Steps, MatMulOfReals) {
  for (const MatMul& step : awkward_products()) {
    SCOPED_TRACE(text("depth ", step.depth));
    const Shape first{3, step.first_elements()}, second{3, step.second_elements()};
    check(step, {wild_reals(first, 40), wild_reals(second, 40)}, 3);
    check(step, {random.reals(first, -1, 1), random.reals(second, -1, 1)}, 3);
  }
}

TEST_P(Steps, MatMulOfLevels) {
  using Limit = IntConv::Accumulator;
  for (MatMul step : awkward_products()) {
    for (const MatMul::OfLevels& of : {MatMul::OfLevels{127, false},
                                       {32767, true},
                                       {127, false, Limit{12, false, 2}},
                                       {32767, true, Limit{32, true, 2}}}) {
      SCOPED_TRACE(text("depth ", step.depth, ", top ", of.top));
      step.of = of;
      check(step,
            {levels({3, step.first_elements()}, of.top, true),
             levels({3, step.second_elements()}, of.top, true)},
            3);
    }
  }
}

TEST_P(Steps, MatMulOfStreams) {
  for (MatMul step : awkward_products()) {
    for (const MatMul::OfStreams& of :
         {MatMul::OfStreams{shared_source(100, 7), shared_source(100, 5)},
          {shared_source(65, 2), shared_source(65, 15)},
          {shared_source(257, 8), shared_source(257, 9), false},
          {philox_source(33, 6), shared_source(33, 5)},
          {philox_source(130, 16), philox_source(130, 9)}}) {
      SCOPED_TRACE(text("depth ", step.depth, ", length ", of.first.length));
      step.of = of;
      check(step,
            {levels({4, step.first_elements()}, of.first.top(), true),
             levels({4, step.second_elements()}, of.second.top(), true)},
            4, Sequences(2, std::vector<Operand>{}, 5));
    }
  }
}

}  // namespace
}  // namespace bitspike::detail
