#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bitspike {

using Shape = std::vector<std::int64_t>;

namespace detail {

inline constexpr int max_axes = 16;
inline constexpr std::int64_t max_elements = std::int64_t{1} << 48;
/// For one sample at any layer, and for one layer's weights.
inline constexpr std::int64_t max_layer_elements = std::int64_t{1} << 28;

/// Refuses negative extents and shapes past the limits above.
std::int64_t element_count(const Shape& shape);

/// As Python prints a tuple.
std::string shape_text(const Shape& shape);

Shape with_leading_axis(std::int64_t extent, const Shape& shape);
Shape with_trailing_axis(Shape shape, std::int64_t extent);
Shape without_leading_axis(const Shape& shape);

/// The position of a row-major flat index.
Shape position_of(std::int64_t index, const Shape& shape);

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

}  // namespace detail
}  // namespace bitspike
