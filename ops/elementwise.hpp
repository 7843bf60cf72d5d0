// Each operation moves its operands to `device` if they are elsewhere, and leaves its result there.
#pragma once

#include <optional>

#include "bitspike/bitstream/device_array.hpp"

namespace bitspike::ops {

/// float32, correctly rounded, with NumPy's broadcasting.
DeviceArray add(const DeviceArray& a, const DeviceArray& b, const Device& device);
DeviceArray subtract(const DeviceArray& a, const DeviceArray& b, const Device& device);
DeviceArray multiply(const DeviceArray& a, const DeviceArray& b, const Device& device);
DeviceArray divide(const DeviceArray& a, const DeviceArray& b, const Device& device);

/// Of all elements, or along an axis, which counts from the end if it is negative. float32 adds in
/// a fixed tree; int32 and uint32 add into 64 bits.
DeviceArray sum(const DeviceArray& a, std::optional<std::int64_t> axis, const Device& device);

}  // namespace bitspike::ops
