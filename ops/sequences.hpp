// Operations with state, in float32. T calls of one step equal one call of T steps, bit for bit.
// The state given is never changed, and without one they start from zeros.
#pragma once

#include <optional>

#include "bitspike/bitstream/device_array.hpp"

namespace bitspike::ops {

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
