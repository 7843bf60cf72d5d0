#include "bitspike/core/window.hpp"

#include "bitspike/core/error.hpp"

namespace bitspike::detail {
namespace {

constexpr std::int64_t max_spacing = 1 << 16;

void require_layer_size(const char* what, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  if (count < 1 || count > max_layer_elements) {
    fail(what, " must have from 1 to 2^28 elements, not shape ", shape_text(shape));
  }
}

Axis make_axis(const char* name, std::int64_t size, std::int64_t kernel, std::int64_t stride,
               std::int64_t dilation, std::int64_t before, std::int64_t after, bool ceil_mode) {
  const std::int64_t span = (kernel - 1) * dilation + 1;
  const std::int64_t padded = size + before + after;
  std::int64_t outputs = (padded - span + (ceil_mode ? stride - 1 : 0) + stride) / stride;
  if (ceil_mode && (outputs - 1) * stride >= size + before) --outputs;
  if (outputs < 1) {
    fail("the kernel spans ", span, " ", name, ", but the padded input has only ", padded);
  }
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  return {narrow(size),   narrow(kernel), narrow(stride), narrow(dilation),
          narrow(before), narrow(after),  narrow(outputs)};
}

}  // namespace

void validate(const ConvOptions& options) {
  const auto& [stride, dilation, pads, groups] = options;
  for (const auto step : {stride.height, stride.width}) {
    require_between("stride", step, 1, max_spacing);
  }
  for (const auto step : {dilation.height, dilation.width}) {
    require_between("dilation", step, 1, max_spacing);
  }
  for (const auto pad : {pads.top, pads.left, pads.bottom, pads.right}) {
    require_between("pads", pad, 0, max_spacing);
  }
  require_between("groups", groups, 1, max_layer_elements);
}

Shape to_field(const Extent& extent) { return {extent.height, extent.width}; }
Shape to_field(const Pads& pads) { return {pads.top, pads.left, pads.bottom, pads.right}; }

Fields to_fields(const ConvOptions& options) {
  return {{{"stride", to_field(options.stride)},
           {"dilation", to_field(options.dilation)},
           {"pads", to_field(options.pads)},
           {"groups", options.groups}}};
}

Extent extent_from(const Fields& fields, const std::string& name) {
  const auto& sizes = fields.get<Shape>(name);
  if (sizes.size() != 1 && sizes.size() != 2) {
    fail(name, " must be one number or (height, width), not ", shape_text(sizes));
  }
  return {sizes.front(), sizes.back()};
}

Pads pads_from(const Fields& fields) {
  const auto& sizes = fields.get<Shape>("pads");
  if (sizes.size() == 4) return {sizes[0], sizes[1], sizes[2], sizes[3]};
  if (sizes.size() == 1 || sizes.size() == 2) return {sizes.front(), sizes.back()};
  fail("pads must be one number, (height, width) or (top, left, bottom, right), not ",
       shape_text(sizes));
}

ConvOptions conv_options_from(const Fields& fields) {
  return {extent_from(fields, "stride"), extent_from(fields, "dilation"), pads_from(fields),
          fields.integer("groups")};
}

Window make_window(const Shape& image, Extent kernel, const ConvOptions& options, bool ceil_mode) {
  validate(options);
  if (image.size() != 3) {
    fail("a sample must be (channels, height, width), not ", shape_text(image));
  }
  require_layer_size("a sample", image);
  require_layer_size("the kernel", {kernel.height, kernel.width});
  const auto& [stride, dilation, pads, groups] = options;
  return {make_axis("rows", image[1], kernel.height, stride.height, dilation.height, pads.top,
                    pads.bottom, ceil_mode),
          make_axis("columns", image[2], kernel.width, stride.width, dilation.width, pads.left,
                    pads.right, ceil_mode),
          static_cast<int>(image[0])};
}

Convolution make_convolution(const Shape& image, const Shape& weights, const ConvOptions& options) {
  if (weights.size() != 4) {
    fail("weights must be (filters, channels / groups, kh, kw), not ", shape_text(weights));
  }
  require_layer_size("the weights", weights);
  const Window window = make_window(image, {weights[2], weights[3]}, options);
  if (weights[0] % options.groups != 0) {
    fail(weights[0], " filters do not divide into ", options.groups, " groups");
  }
  if (weights[1] * options.groups != window.channels) {
    fail("weights of shape ", shape_text(weights), " with groups=", options.groups, " take ",
         weights[1] * options.groups, " channels, but the input has ", window.channels);
  }
  require_layer_size("a sample's output",
                     {weights[0], window.rows.outputs, window.columns.outputs});
  return {window, static_cast<int>(weights[0]), static_cast<int>(options.groups)};
}

Convolution make_dense(std::int64_t inputs, std::int64_t neurons) {
  require_layer_size("the weights", {neurons, inputs});
  return {{{}, {}, static_cast<int>(inputs)}, static_cast<int>(neurons), 1};
}

}  // namespace bitspike::detail
