// NVRTC, which compiles the kernels' OpenCL C as CUDA C++ behind gpu/parts/cuda.h. It needs no GPU.
#pragma once

#include <filesystem>

#include "bitspike/gpu/driver/driver.hpp"

namespace bitspike::detail::gpu::cuda {

/// Where pip has put NVIDIA's packages. They are searched before the system's libraries.
void add_package_folder(const std::filesystem::path& folder);

class Compiler {
 public:
  /// The newest that is installed, up to that release. Throws `DeviceError` with how to install
  /// one.
  explicit Compiler(int newest_release);

  /// Its version, and all else that it adds to a recipe.
  std::string identity() const;
  /// Machine code for one compute capability. Throws `DeviceError` with the log.
  std::string compile(const Recipe& recipe, int capability) const;

 private:
  struct Functions;
  std::shared_ptr<const Functions> nvrtc_;
};

}  // namespace bitspike::detail::gpu::cuda
