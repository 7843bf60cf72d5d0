// Known answers that a device must give before it is used. Each throws `DeviceError` with the
// fault.
#pragma once

#include "bitspike/gpu/steps/streams/product.hpp"

namespace bitspike::detail::gpu {

/// Subnormals, separate rounding of a * b + c, a true fused multiply-add, and exact division.
void test_floats(Context& context);

/// Every tiling of the tier, on bits and bytes, with partial tiles and more stages than fit at
/// once.
void test_products(const Target& target);

/// For a kernel that another can replace: whether `test` builds it and holds. It runs once for each
/// device and tier.
bool passes(const Target& target, bool (*test)(const Target&));

}  // namespace bitspike::detail::gpu
