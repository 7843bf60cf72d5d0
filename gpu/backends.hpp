#pragma once

#include <string>
#include <vector>

#include "bitspike/core/backend.hpp"

namespace bitspike::detail::gpu {

/// An OpenCL device as its platform lists it.
struct Listing {
  std::string name;  ///< "opencl:0", "opencl:1", ..., real GPUs first
  bool is_gpu;
};

struct Survey {
  std::vector<Listing> devices;
  std::vector<Listing> gpus;  ///< the real ones among them, fastest first
  std::string why_no_gpu;     ///< a sentence, if no device is a real GPU
};

/// Looks once, builds no program and never throws for a missing loader or platform.
const Survey& survey();

/// `name` is a listed one, for the device's fastest tier of product kernels that passes its
/// self-test, or that followed by ":wgmma", ":mma" or ":portable". Throws `ArgumentError`, with
/// the reason, if there is no such device or tier or if it fails its self-test.
const Backend& backend(const std::string& name);

/// Every tier of a listed device that passes its self-test, fastest first.
std::vector<const Backend*> tiers(const Listing& device);

}  // namespace bitspike::detail::gpu
