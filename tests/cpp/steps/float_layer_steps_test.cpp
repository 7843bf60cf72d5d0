// The steps of the float32 layers on every back end, against the scalar back end.

#include "bitspike/core/rules/activations.h"
#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

TEST_P(Steps, Activation) {
  for (const ActivationKind kind :
       {activation_leaky_relu, activation_clip, activation_sigmoid, activation_tanh}) {
    for (const i64 size : {1, 15, 257, 40'001}) {
      SCOPED_TRACE(text("kind ", kind, ", size ", size));
      const Activation step{size, kind, -0.3F, 0.0F};
      check(step, {wild_reals({3, size})}, 3);
      check(step, {random.reals({3, size}, -125, 125)}, 3);
      check(step, {random.integers({3, size}, -2147483647, 2147483647)}, 3);
    }
  }
}

TEST_P(Steps, Softmax) {
  for (const Shape& shape :
       {Shape{1, 1, 1}, {1, 10, 1}, {67, 3, 1}, {1, 5003, 1}, {2, 7, 33}, {1, 3, 1100}}) {
    for (const bool log : {false, true}) {
      SCOPED_TRACE(text(shape_text(shape), ", log ", log));
      const Softmax step{shape[0], shape[1], shape[2], log};
      check(step, {wild_reals(with_leading_axis(3, shape), 20)}, 3);
      check(step, {random.reals(with_leading_axis(3, shape), -60, 60)}, 3);
    }
  }
}

TEST_P(Steps, Gather) {
  for (const i64 size : {1, 15, 257, 40'001}) {
    // Runs of neighbours, which cross from one operand into the next, and runs that are filled.
    i64 last = 0;
    const auto table = random.tensor<i32>({size}, [&] {
      if (random.between(0, 5) == 0) return last = std::max<i64>(random.between(-9, 40), -1);
      return last == Gather::filled ? last : last = (last + 1) % 41;
    });
    check(Gather{{0, 7, 8, 41}, table, -0.0F},
          {wild_reals({3, 7}), wild_reals({3, 1}), wild_reals({3, 33})}, 3);
  }
}

}  // namespace
}  // namespace bitspike::detail
