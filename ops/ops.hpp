// Single operations. Each moves its operands to `device` if they are elsewhere, and leaves a
// `DeviceArray` that it returns there.
#pragma once

#include <optional>

#include "bitspike/bitstream/adders.hpp"
#include "bitspike/bitstream/device_array.hpp"
#include "bitspike/bitstream/streams.hpp"

namespace bitspike::ops {

/// float32, correctly rounded, with NumPy's broadcasting.
DeviceArray add(const DeviceArray& a, const DeviceArray& b, const Device& device);
DeviceArray subtract(const DeviceArray& a, const DeviceArray& b, const Device& device);
DeviceArray multiply(const DeviceArray& a, const DeviceArray& b, const Device& device);
DeviceArray divide(const DeviceArray& a, const DeviceArray& b, const Device& device);

/// Of all elements, or along an axis, which counts from the end if it is negative. float32 adds in
/// a fixed tree; int32 and uint32 add into 64 bits.
DeviceArray sum(const DeviceArray& a, std::optional<std::int64_t> axis, const Device& device);

// Cross-correlations in which padded taps contribute nothing. `w` is (filters, channels / groups,
// kh, kw) in either layout, and is packed for the device only once if it is used again.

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

// The counts of ones that adders make of products of streams. An adder that can saturate needs a
// layer, which reports that.

/// `x` is (batch, inputs) and `w` is (neurons, inputs). Returns (batch, neurons).
Tensor<std::int64_t> dense_counts(const Streams& x, const Streams& w, Gate gate,
                                  const Device& device, const Adder& adder = {});

/// A cross-correlation in which padded taps count nothing. `w` is (filters, channels / groups,
/// kh, kw) in either layout.
Tensor<std::int64_t> conv2d_counts(const Streams& x, const Streams& w, Gate gate,
                                   const Device& device, const ConvOptions& options = {},
                                   Layout layout = Layout::NCHW, const Adder& adder = {});

// Operations with state, in float32. T calls of one step equal one call of T steps, bit for bit.
// The state given is never changed, and without one they start from zeros.

struct OutputAndState {
  DeviceArray output, state;
};

/// SiLU of a depthwise sum over the latest steps. `x` is (batch, steps, channels), `w` is
/// (channels, taps) with the newest tap last, and the window is (batch, channels, taps - 1), oldest
/// first.
OutputAndState causal_conv1d(const DeviceArray& x, const DeviceArray& w,
                             const std::optional<DeviceArray>& window, const Device& device);

/// Each step: S <- decay S; d = beta (v - S k); S <- S + d k'; y = scale S q. `q` and `k` are
/// (batch, steps, heads, dk), `v` is (batch, steps, heads, dv), `decay` and `beta` are (batch,
/// steps, heads), and the state S is (batch, heads, dv, dk).
OutputAndState gated_delta(const DeviceArray& q, const DeviceArray& k, const DeviceArray& v,
                           const DeviceArray& decay, const DeviceArray& beta,
                           const std::optional<DeviceArray>& state, double scale,
                           const Device& device);

}  // namespace bitspike::ops
