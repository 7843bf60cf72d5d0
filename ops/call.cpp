#include "bitspike/ops/call.hpp"

#include <limits>

namespace bitspike::detail {

i64 checked_size(const Shape& shape) {
  const i64 size = element_count(shape);
  if (size > std::numeric_limits<i32>::max()) {
    fail("shape ", shape_text(shape), " is past an operation's limit of 2^31 - 1 elements");
  }
  return size;
}

void require_shape(const char* name, const Shape& found, const Shape& expected, const char* form) {
  if (found == expected) return;
  fail(name, " must be ", form, ", here ", shape_text(expected), ", not ", shape_text(found));
}

ImageConvolution::ImageConvolution(const Shape& images, const Shape& weights,
                                   const ConvOptions& options, Layout order)
    : layout(order) {
  const bool last = layout == Layout::NHWC;
  if (images.size() != 4) {
    fail("x must be (batch, ", last ? "height, width, channels" : "channels, height, width",
         "), not ", shape_text(images));
  }
  shape =
      make_convolution(last ? Shape{images[3], images[1], images[2]} : without_leading_axis(images),
                       weights, options);
  const i64 rows = shape.rows.outputs;
  const i64 columns = shape.columns.outputs;
  result = last ? Shape{images[0], rows, columns, shape.filters}
                : Shape{images[0], shape.filters, rows, columns};
}

Buffer ImageConvolution::run(Call& call, const Kernel& kernel, Batch batch) const {
  const auto reordered = [&](const Buffer& buffer, i64 rows, i64 columns) {
    if (layout == Layout::NHWC) return buffer;
    const i64 element_bytes = buffer.bytes / (batch.samples * rows * columns);
    return call.transposed({rows, columns, element_bytes}, buffer, batch.samples);
  };
  batch.operands[0] = reordered(batch.operands[0], shape.channels, shape.input_pixels());
  return reordered(kernel.run(call.queue(), batch), shape.output_pixels(), shape.filters);
}

}  // namespace bitspike::detail
