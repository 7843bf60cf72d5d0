#include "bitspike/gpu/driver/hardware.hpp"

#include <array>

#include "bitspike/gpu/driver/cuda/api.hpp"

namespace bitspike::detail::gpu {
namespace cuda {
namespace {

Hardware describe(int ordinal) {
  int device = 0;
  check(cu().DeviceGet(&device, ordinal), "find a device");
  const auto number = [&](Attribute name) {
    int value = 0;
    check(cu().DeviceGetAttribute(&value, name, device), "describe a device");
    return value;
  };
  std::array<char, 256> model{};
  check(cu().DeviceGetName(model.data(), model.size() - 1, device), "name a device");
  std::size_t bytes = 0;
  check(cu().DeviceTotalMem(&bytes, device), "measure a device");
  const int units = number(Attribute::multiprocessors);
  const int capability =
      10 * number(Attribute::capability_major) + number(Attribute::capability_minor);
  return {.name = text("cuda:", ordinal),
          .model = model.data(),
          .driver = text("CUDA ", driver_release()),
          .is_gpu = true,
          .compute_units = units,
          .nvidia_capability = capability,
          .memory_bytes = static_cast<i64>(bytes),
          .max_buffer_bytes = std::min(static_cast<i64>(bytes), addressable_bytes),
          .speed = estimated_speed(128.0 * units, number(Attribute::kilohertz) / 1e3,
                                   number(Attribute::integrated) != 0),
          .open = [=] { return open(device, capability); },
          .cuda_ordinal = ordinal};
}

}  // namespace
}  // namespace cuda

std::vector<Hardware> find_cuda_hardware() {
  using namespace cuda;
  int count = 0;
  if (const Status status = cu().Init(0); status != no_device) {
    check(status, "start");
    check(cu().DeviceGetCount(&count), "count its devices");
  }
  if (count == 0) fail<DeviceError>("CUDA finds no GPU");
  std::vector<Hardware> found;
  found.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) found.push_back(cuda::describe(ordinal));
  return found;
}

}  // namespace bitspike::detail::gpu
