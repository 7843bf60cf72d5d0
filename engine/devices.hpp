#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bitspike/core/device.hpp"

namespace bitspike {

/// Every instruction set of this processor, then every CUDA and OpenCL device that passes its
/// self-tests.
std::vector<Device> devices();

/// A name from `devices()`, "cpu" (the best instruction set), "gpu" (the fastest real GPU) or
/// "auto" (that, else the CPU). Throws `ArgumentError`, with the reason, if it cannot be had.
Device device(const std::string& name = "auto");

namespace detail {

/// Why a driver has no GPU, and why each device that `devices()` leaves out is not usable.
std::vector<std::string> device_problems();

/// Where pip has put NVIDIA's packages, among which CUDA's compiler may be.
void add_nvidia_folder(const std::filesystem::path& folder);

}  // namespace detail
}  // namespace bitspike
