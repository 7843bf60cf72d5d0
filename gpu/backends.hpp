#pragma once

#include <string>
#include <vector>

#include "bitspike/gpu/driver/hardware.hpp"

namespace bitspike::detail::gpu {

struct Survey {
  std::vector<Hardware> devices;      ///< CUDA's, and then OpenCL's
  std::vector<Hardware> gpus;         ///< the real ones among them, fastest first
  std::vector<std::string> problems;  ///< for each driver that has no GPU, why
};

/// Looks once, builds no program and never throws for a missing driver.
const Survey& survey();

/// `name` is a listed one, for the device's fastest tier of product kernels that passes its
/// self-test, or that followed by a colon and a tier's name. Throws `ArgumentError`, with
/// the reason, if there is no such device or tier or if it fails its self-test.
const Backend& backend(const std::string& name);

/// Every tier of a listed device that passes its self-test, fastest first.
std::vector<const Backend*> tiers(const Hardware& device);

}  // namespace bitspike::detail::gpu
