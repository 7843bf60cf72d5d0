#include "bitspike/layers/matmul.hpp"

#include <algorithm>

#include "bitspike/layers/lowering/matmul.hpp"

namespace bitspike {

using namespace detail;

Shape MatMulLayer::joined_shape(const std::vector<Shape>& operands) const {
  if (operands.size() != 2) fail("it takes two edges, not ", operands.size());
  const Shape &first = operands[0], &second = operands[1];
  if (first.size() < 2 || first.size() != second.size() || first.back() != second.end()[-2] ||
      !std::equal(first.begin(), first.end() - 2, second.begin())) {
    fail(
        "its operands must be (..., rows, depth) and (..., depth, columns), with the same axes in "
        "front, not ",
        shape_text(first), " and ", shape_text(second));
  }
  Shape output = first;
  output.back() = second.back();
  return output;
}

Value MatMulLayer::join(Lowering& lowering, const std::vector<Value>& operands) const {
  return lower_matmul(lowering, operands, joined_shape(shapes_of(operands)));
}

}  // namespace bitspike
