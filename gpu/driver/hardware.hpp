#pragma once

#include <string>
#include <vector>

#include "bitspike/core/rules/prelude.h"
#include "bitspike/gpu/driver/opencl.hpp"

namespace bitspike::detail::gpu {

/// What a driver says about one device.
struct Hardware {
  cl_device_id id;
  std::string model, driver;
  bool is_gpu;
  bool divides_exactly;
  int compute_units;
  int nvidia_capability;  ///< 90 for 9.0, and 0 for other makers
  i64 memory_bytes, max_buffer_bytes;
  double speed;  ///< an estimate, good only for choosing among GPUs
};

/// The devices of every platform, real GPUs first. Throws `DeviceError` if there is no platform.
std::vector<Hardware> find_hardware();

/// The positions of the real GPUs, fastest first. Equal ones keep their order.
std::vector<std::size_t> gpus_by_speed(const std::vector<Hardware>& all);

}  // namespace bitspike::detail::gpu
