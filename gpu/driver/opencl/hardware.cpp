#include "bitspike/gpu/driver/hardware.hpp"

#include <algorithm>
#include <cstdlib>

#include "bitspike/gpu/driver/opencl/api.hpp"

namespace bitspike::detail::gpu {
namespace opencl {
namespace {

/// OpenCL does not say how wide a compute unit is, and the makers mean different things by one.
int lanes_of_a_unit(cl_uint vendor) {
  constexpr cl_uint intel = 0x8086;
  constexpr cl_uint nvidia = 0x10de;
  return vendor == intel ? 8 : vendor == nvidia ? 128 : 64;
}

double speed_of(cl_device_id id) {
  // OpenCL 2.0 deprecates this query, so a driver that refuses it is still used.
  cl_bool integrated = CL_FALSE;
  cl().GetDeviceInfo(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof integrated, &integrated, nullptr);
  const double units = property<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS);
  return estimated_speed(units * lanes_of_a_unit(property<cl_uint>(id, CL_DEVICE_VENDOR_ID)),
                         property<cl_uint>(id, CL_DEVICE_MAX_CLOCK_FREQUENCY),
                         integrated != CL_FALSE);
}

Hardware describe(cl_device_id id) {
  const auto words = [&](cl_device_info name) { return query_text(cl().GetDeviceInfo, id, name); };
  const auto number = [&](cl_device_info name) {
    return static_cast<int>(property<cl_uint>(id, name));
  };
  const bool nvidia =
      words(CL_DEVICE_EXTENSIONS).find("cl_nv_compiler_options") != std::string::npos;
  return {
      .name = {},
      .model = words(CL_DEVICE_NAME),
      .driver = text(words(CL_DEVICE_VERSION), ", driver ", words(CL_DRIVER_VERSION)),
      .is_gpu = (property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
      .compute_units = number(CL_DEVICE_MAX_COMPUTE_UNITS),
      .nvidia_capability = nvidia ? 10 * number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                        number(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)
                                  : 0,
      .memory_bytes = static_cast<i64>(property<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
      .max_buffer_bytes = static_cast<i64>(std::min<cl_ulong>(
          property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), addressable_bytes)),
      .speed = speed_of(id),
      .open = [=] { return open(id, nvidia); },
  };
}

/// Empty if the call fails, which is how OpenCL says that there are none.
template <class Id, class Function, class... Arguments>
std::vector<Id> list(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  check(function(arguments..., count, ids.data(), nullptr), "list its devices");
  return ids;
}

}  // namespace
}  // namespace opencl

std::vector<Hardware> find_opencl_hardware() {
  using namespace opencl;
  // Khronos's loader cuts this list at its first colon, in place, which would hide the other
  // drivers from every process that this one starts.
  char* drivers = std::getenv("OCL_ICD_FILENAMES");
  const std::string whole = drivers != nullptr ? drivers : "";
  const auto platforms = list<cl_platform_id>(cl().GetPlatformIDs);
  std::ranges::copy(whole, drivers);
  if (platforms.empty())
    fail<DeviceError>(
        "the OpenCL loader finds no platform: install a GPU's driver, or for the CPU apt-get "
        "install pocl-opencl-icd");
  std::vector<Hardware> found;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id id : list<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      found.push_back(opencl::describe(id));
    }
  }
  std::stable_partition(found.begin(), found.end(), [](const Hardware& one) { return one.is_gpu; });
  if (found.empty()) fail<DeviceError>("no OpenCL platform has a device");
  for (std::size_t i = 0; i < found.size(); ++i) found[i].name = text("opencl:", i);
  return found;
}

}  // namespace bitspike::detail::gpu
