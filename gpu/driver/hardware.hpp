#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bitspike/gpu/driver/driver.hpp"

namespace bitspike::detail::gpu {

/// What a driver says about one device.
struct Hardware {
  std::string name;  ///< "cuda:0", "opencl:0", ...
  std::string model, driver;
  bool is_gpu;
  int compute_units;
  int nvidia_capability;  ///< 90 for 9.0, and 0 for other makers
  i64 memory_bytes, max_buffer_bytes;
  double speed;  ///< an estimate, good only for choosing among GPUs
  std::function<std::unique_ptr<Driver>()> open;
  std::optional<int> cuda_ordinal = {};
};

/// Kernels count 16-byte units in 32 bits.
inline constexpr i64 addressable_bytes = i64{1} << 34;

/// `lanes` are those of all compute units. The host's memory is several times slower than a card's.
inline double estimated_speed(double lanes, double megahertz, bool shares_host_memory) {
  return lanes * (megahertz > 0 ? megahertz : 1000) / (shares_host_memory ? 4 : 1);
}

// Each throws `DeviceError` with what is missing, and how to install it.

/// The devices of every platform, real GPUs first.
std::vector<Hardware> find_opencl_hardware();
std::vector<Hardware> find_cuda_hardware();

/// The real GPUs, fastest first. Equal ones keep their order.
std::vector<Hardware> gpus_by_speed(std::vector<Hardware> all);

}  // namespace bitspike::detail::gpu
