#include "bitspike/cpu/steps/streams/scatter_layout.hpp"

namespace bitspike::detail::cpu {

ScatterLayout::ScatterLayout(const Convolution& shape, i64 width, i64 sum_bytes)
    : shape_(shape),
      width_(width),
      sum_bytes_(sum_bytes),
      joined_(shape.columns.stride == 1 && shape.columns.dilation == 1 && width < 64),
      margin_(joined_ ? shape.columns.kernel - 1 : 0),
      line_((shape.columns.outputs + 2 * margin_) * width),
      columns_(list_columns()) {}

i64 ScatterLayout::bands() const {
  constexpr i64 cache_bytes = 128 << 10;
  return std::min<i64>(ceil_div(shape_.rows.outputs * line_bytes(), cache_bytes),
                       shape_.rows.outputs);
}

ReachList ScatterLayout::list_columns() const {
  const Axis& axis = shape_.columns;
  const auto visit = [&](const auto& add) {
    for (int output = 0; output < axis.outputs + margin_; ++output) {
      for (int tap = 0; tap < (joined_ ? 1 : axis.kernel); ++tap) {
        const int input = axis.input(output, tap);
        if (axis.contains(input)) add(input, {tap * width_, sum_at(output)});
      }
    }
  };
  return {axis.size, visit};
}

Range ScatterLayout::input_rows(Range outputs) const {
  const Axis& axis = shape_.rows;
  const i64 first = std::clamp(axis.input(static_cast<int>(outputs.first), 0), 0, axis.size);
  const i64 last = axis.input(static_cast<int>(outputs.end() - 1), axis.kernel - 1);
  return {first, std::clamp<i64>(last + 1, first, axis.size) - first};
}

ReachList ScatterLayout::list_rows(Range outputs) const {
  const Axis& axis = shape_.rows;
  const Range inputs = input_rows(outputs);
  const auto visit = [&](const auto& add) {
    for (i64 row = 0; row < outputs.count; ++row) {
      for (int tap = 0; tap < axis.kernel; ++tap) {
        const int input = axis.input(static_cast<int>(outputs.first + row), tap);
        if (!axis.contains(input)) continue;
        add(input - inputs.first, {tap * width_ * shape_.columns.kernel, row * line_});
      }
    }
  };
  return {inputs.count, visit};
}

void ScatterLayout::collect(const ScatterKernels& kernels, const void* sums, i64 rows, i64 filters,
                            i32* out, bool add) const {
  const i64 columns = shape_.columns.outputs;
  for (i64 row = 0; row < rows; ++row) {
    kernels.collect({static_cast<const char*>(sums) + row * line_bytes() + sum_at(0) * sum_bytes_,
                     width_, columns, filters, out + row * columns * shape_.filters, shape_.filters,
                     add});
  }
}

}  // namespace bitspike::detail::cpu
