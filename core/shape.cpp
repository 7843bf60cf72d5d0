#include "bitspike/core/shape.hpp"

#include <algorithm>

#include "bitspike/core/error.hpp"

namespace bitspike::detail {

std::int64_t element_count(const Shape& shape) {
  if (std::ssize(shape) > max_axes) {
    fail("an array can have at most ", max_axes, " axes, not ", shape.size());
  }
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail("shape ", shape_text(shape), " has a negative extent");
    if (extent > max_elements / count) {
      fail("shape ", shape_text(shape), " is past the limit of 2^48 elements");
    }
    empty = empty || extent == 0;
    count *= std::max<std::int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

std::string shape_text(const Shape& shape) {
  return text("(", listed(shape), shape.size() == 1 ? ",)" : ")");
}

Shape with_leading_axis(std::int64_t extent, const Shape& shape) {
  Shape longer(shape.size() + 1, extent);
  std::copy(shape.begin(), shape.end(), longer.begin() + 1);
  return longer;
}

Shape with_trailing_axis(Shape shape, std::int64_t extent) {
  shape.push_back(extent);
  return shape;
}

Shape without_leading_axis(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

Shape position_of(std::int64_t index, const Shape& shape) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

}  // namespace bitspike::detail
