#pragma once

#include <cstdint>

#include "bitspike/core/fields.hpp"

namespace bitspike {

/// A size down and across. One number stands for both.
struct Extent {
  Extent(std::int64_t both) : height(both), width(both) {}
  Extent(std::int64_t down, std::int64_t across) : height(down), width(across) {}
  std::int64_t height, width;
};

/// The border around an image: one number, (down, across), or each side.
struct Pads {
  Pads(std::int64_t all) : Pads(all, all) {}
  Pads(std::int64_t down, std::int64_t across) : Pads(down, across, down, across) {}
  Pads(std::int64_t above, std::int64_t before, std::int64_t below, std::int64_t after)
      : top(above), left(before), bottom(below), right(after) {}
  std::int64_t top, left, bottom, right;
};

struct ConvOptions {
  Extent stride = 1;
  Extent dilation = 1;
  Pads pads = 0;
  std::int64_t groups = 1;
};

/// The order of an operation's input and output axes.
enum class Layout { NCHW, NHWC };

namespace detail {

/// How a kernel slides along one axis of an image.
struct Axis {
  int size = 1, kernel = 1, stride = 1, dilation = 1, pad_before = 0, pad_after = 0, outputs = 1;

  /// The input position under `tap` of `output`. Outside [0, size) it is padding.
  int input(int output, int tap) const { return output * stride + tap * dilation - pad_before; }
  bool contains(int position) const { return position >= 0 && position < size; }
};

/// A kernel sliding over one sample of (rows, columns, channels).
struct Window {
  Axis rows, columns;
  int channels = 1;

  std::int64_t input_pixels() const { return std::int64_t{rows.size} * columns.size; }
  std::int64_t output_pixels() const { return std::int64_t{rows.outputs} * columns.outputs; }
  int taps() const { return rows.kernel * columns.kernel; }
};

/// A dense layer is the convolution of a single pixel with a 1x1 kernel.
struct Convolution : Window {
  int filters = 1, groups = 1;

  int group_channels() const { return channels / groups; }
  int group_filters() const { return filters / groups; }
  std::int64_t fan_in() const { return std::int64_t{taps()} * group_channels(); }
  std::int64_t inputs() const { return input_pixels() * channels; }
  std::int64_t outputs() const { return output_pixels() * filters; }
};

void validate(const ConvOptions& options);

Shape to_field(const Extent& extent);
Shape to_field(const Pads& pads);
Fields to_fields(const ConvOptions& options);
Extent extent_from(const Fields& fields, const std::string& name);
Pads pads_from(const Fields& fields);
ConvOptions conv_options_from(const Fields& fields);

/// `image` is (channels, height, width). With `ceil_mode` a last, partial window counts too,
/// unless it would start past the image.
Window make_window(const Shape& image, Extent kernel, const ConvOptions& options,
                   bool ceil_mode = false);

/// `weights` is (filters, channels / groups, kernel height, kernel width).
Convolution make_convolution(const Shape& image, const Shape& weights, const ConvOptions& options);

Convolution make_dense(std::int64_t inputs, std::int64_t neurons);

}  // namespace detail
}  // namespace bitspike
