#include "bitspike/core/steps/broadcast.hpp"

#include <algorithm>

namespace bitspike::detail {
namespace {

/// Counted from the last axis, and 1 past the first.
i64 extent_from_end(const Shape& shape, std::size_t back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : 1;
}

}  // namespace

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (std::size_t back = 0; back < result.size(); ++back) {
    const i64 of_a = extent_from_end(a, back);
    const i64 of_b = extent_from_end(b, back);
    if (of_a != of_b && of_a != 1 && of_b != 1) {
      fail("shapes ", shape_text(a), " and ", shape_text(b), " do not broadcast");
    }
    result[result.size() - 1 - back] = of_a == 1 ? of_b : of_a;
  }
  return result;
}

Elementwise make_elementwise(Operator op, const Shape& a, const Shape& b) {
  const Shape result = broadcast_shape(a, b);
  Elementwise step{op, {}, {}};
  std::array<bool, 2> moved{};
  for (std::size_t back = 0; back < result.size(); ++back) {
    const i64 extent = extent_from_end(result, back);
    if (extent == 1) continue;
    const std::array moves{extent_from_end(a, back) > 1, extent_from_end(b, back) > 1};
    if (moves != moved) step.shape = with_leading_axis(1, step.shape);
    step.shape[0] *= extent;
    for (int side = 0; side < 2; ++side) {
      auto& [strides, elements, constant] = step.operands[side];
      if (moves != moved) strides = with_leading_axis(moves[side] ? elements : 0, strides);
      if (moves[side]) elements *= extent;
    }
    moved = moves;
  }
  if (step.shape.empty()) step = {op, {1}, {{{{1}}, {{1}}}}};
  return step;
}

}  // namespace bitspike::detail
