// Shapes and ranges at which the float and integer convolutions change their method.

#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

std::vector<Convolution> grouped_and_long() {
  return {
      make_convolution({32, 5, 7}, {32, 1, 3, 3}, {.pads = 1, .groups = 32}),
      make_convolution({7, 5, 4}, {21, 1, 2, 3}, {.pads = 1, .groups = 7}),
      make_convolution({18, 4, 4}, {6, 3, 3, 1}, {.groups = 6}),
      make_convolution({10, 3, 4}, {66, 5, 2, 2}, {.groups = 2}),
      make_convolution({3, 1, 4001}, {4, 3, 1, 5}, {.stride = 2, .dilation = 3, .pads = {0, 7}}),
      make_convolution({141, 3, 5}, {37, 141, 3, 3}, {.pads = 1}),
  };
}

Shape weights_of(const Convolution& shape) {
  return {shape.filters, shape.group_channels(), shape.rows.kernel, shape.columns.kernel};
}

TEST_P(Steps, RealConvInGroups) {
  for (const Convolution& shape : grouped_and_long()) {
    SCOPED_TRACE(shape.filters);
    check(RealConv{shape, random.reals(weights_of(shape)), random.reals({shape.filters})},
          {wild_reals({2, shape.inputs()}, 500)}, 2);
  }
}

TEST_P(Steps, RealConvOfMostlyZeros) {
  for (const Convolution& shape : {
           make_convolution({64, 7, 5}, {150, 64, 3, 3}, {.pads = 1}),
           make_convolution({256, 5, 4}, {250, 128, 1, 2}, {.stride = 3, .groups = 2}),
           make_dense(192, 300),
       }) {
    SCOPED_TRACE(shape.filters);
    const auto input = [&] { return random.between(0, 2) == 0 ? wild_reals({}, 2000)[0] : 0.0F; };
    check(RealConv{shape, random.reals(weights_of(shape)), random.reals({shape.filters})},
          {random.tensor<float>({3, shape.inputs()}, input)}, 3);
  }
}

TEST_P(Steps, IntConvAtTheEndsOfItsRange) {
  for (const Convolution& shape : grouped_and_long()) {
    for (const i32 top : {255, 4095, 32767}) {
      SCOPED_TRACE(text("filters ", shape.filters, ", top ", top));
      // Products of one sign reach the largest sums.
      const auto ends = [&](const Shape& of, i64 period) {
        i64 made = 0;
        return random.tensor<i32>(of, [&] { return made++ / period % 2 == 0 ? top : -top; });
      };
      IntConv step{shape, ends(weights_of(shape), shape.fan_in()), top, true};
      check(step, {ends({2, shape.inputs()}, shape.inputs())}, 2);
      step.weights = levels(weights_of(shape), top, true);
      for (const i32 bits : {2, 17, 31, 32, 62}) {
        step.accumulator = {bits, random.between(0, 1) == 1, 1};
        check(step, {levels({2, shape.inputs()}, top, true)}, 2);
      }
    }
  }
}

}  // namespace
}  // namespace bitspike::detail
