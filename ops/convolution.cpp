#include "bitspike/core/finite.hpp"
#include "bitspike/core/steps/int_conv.hpp"
#include "bitspike/ops/call.hpp"
#include "bitspike/ops/ops.hpp"

namespace bitspike::ops {

using namespace detail;

namespace {

/// `settings` are those of the step beside its geometry and weights.
DeviceArray convolve(const DeviceArray& x, const DeviceArray& w,
                     const ImageConvolution& convolution, const ConvOptions& options,
                     Fields settings, const std::function<Step()>& step, const Device& device) {
  checked_size(x.shape());
  checked_size(convolution.result);
  const Convolution& shape = convolution.shape;
  settings.groups["options"] = to_fields(options);
  settings.values["image"] = Shape{shape.rows.size, shape.columns.size};
  const auto kernel = w.kernel(device, settings, step);
  Call call(device);
  const i64 samples = x.shape()[0];
  return call.result(
      convolution.result, x.dtype(),
      samples == 0 ? Buffer{} : convolution.run(call, *kernel, {{call.operand(x)}, samples}));
}

i32 zero_point(const char* name, i64 value) {
  require_between(name, value, -128, 127);
  return static_cast<i32>(value);
}

}  // namespace

DeviceArray conv2d(const DeviceArray& x, const DeviceArray& w,
                   const std::optional<DeviceArray>& bias, const Device& device,
                   const ConvOptions& options, Layout layout) {
  require_dtype<float>("x", x);
  require_dtype<float>("w", w);
  if (bias) require_dtype<float>("bias", *bias);
  const ImageConvolution convolution(x.shape(), w.shape(), options, layout);
  const Shape filters{convolution.shape.filters};
  const Tensor<float> start = bias ? finite_copy("the bias", bias->tensor<float>())
                                   : Tensor(filters, std::vector<float>(filters[0]));
  require_shape("bias", start.shape(), filters, "(filters,)");
  const auto step = [&] {
    return RealConv{convolution.shape, finite_copy("weights", w.tensor<float>()), start};
  };
  return convolve(x, w, convolution, options, {{{"bias", start}}}, step, device);
}

DeviceArray conv2d_int8(const DeviceArray& x, const DeviceArray& w, const Requantisation& how,
                        const Device& device, const ConvOptions& options, Layout layout) {
  require_dtype<std::int8_t>("x", x);
  require_dtype<std::int8_t>("w", w);
  const ImageConvolution convolution(x.shape(), w.shape(), options, layout);
  const Shape filters{convolution.shape.filters};
  require_between("shift", how.shift, 0, 62);
  IntConv::Int8 int8{
      zero_point("input_zero", how.input_zero),       zero_point("weight_zero", how.weight_zero),
      zero_point("output_zero", how.output_zero),     static_cast<i32>(how.shift),
      {how.multiplier.begin(), how.multiplier.end()}, std::vector<i32>(filters[0])};
  if (how.multiplier.size() == 1) {
    int8.multiplier.assign(filters[0], how.multiplier[0]);
  } else {
    require_shape("multiplier", how.multiplier.shape(), filters, "one number or (filters,)");
  }
  if (how.bias) {
    require_shape("bias", how.bias->shape(), filters, "(filters,)");
    int8.bias.assign(how.bias->begin(), how.bias->end());
  }

  const auto step = [&] {
    const auto bytes = w.tensor<std::int8_t>();
    std::vector<i32> weights(bytes.begin(), bytes.end());
    for (i32& weight : weights) weight -= int8.weight_zero;
    IntConv made = make_int_conv(convolution.shape, {w.shape(), std::move(weights)},
                                 std::max(128 + int8.input_zero, 127 - int8.input_zero));
    made.int8 = int8;
    return made;
  };
  const Fields settings{
      {{"scalars", Shape{how.input_zero, how.weight_zero, how.output_zero, how.shift}},
       {"multiplier", Tensor(filters, int8.multiplier)},
       {"bias", Tensor(filters, int8.bias)}}};
  return convolve(x, w, convolution, options, settings, step, device);
}

}  // namespace bitspike::ops
