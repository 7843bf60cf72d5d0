// Cross-correlations in which padded taps contribute nothing. `w` is (filters, channels / groups,
// kh, kw) in either layout, and is packed for the device only once if it is used again.
#pragma once

#include <optional>

#include "bitspike/bitstream/device_array.hpp"

namespace bitspike::ops {

/// float32: one chain of fused multiply-adds for each output, as in a `ConvLayer`.
DeviceArray conv2d(const DeviceArray& x, const DeviceArray& w,
                   const std::optional<DeviceArray>& bias, const Device& device,
                   const ConvOptions& options = {}, Layout layout = Layout::NCHW);

/// With a = the sum of (x - input_zero)(w - weight_zero), an output is
/// saturate(round_half_even((a * multiplier + bias) / 2^shift) + output_zero).
struct Requantisation {
  std::optional<Tensor<std::int32_t>> bias = {};  ///< for each filter
  Tensor<std::int32_t> multiplier = {{}, {1}};    ///< one, or one for each filter
  std::int64_t shift = 0;                         ///< 0 to 62
  std::int64_t input_zero = 0, weight_zero = 0, output_zero = 0;
};

/// int8 in and out, with no wrap on the way.
DeviceArray conv2d_int8(const DeviceArray& x, const DeviceArray& w, const Requantisation& how,
                        const Device& device, const ConvOptions& options = {},
                        Layout layout = Layout::NCHW);

}  // namespace bitspike::ops
