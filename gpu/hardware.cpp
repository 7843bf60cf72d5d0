#include "bitspike/gpu/hardware.hpp"

#include <algorithm>
#include <cstdlib>

#include "bitspike/core/error.hpp"

namespace bitspike::detail::gpu {
namespace {

/// Kernels count 16-byte units in 32 bits.
constexpr cl_ulong addressable_bytes = cl_ulong{1} << 34;

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  check(cl().GetDeviceInfo(device, name, sizeof value, &value, nullptr), "describe a device");
  return value;
}

Hardware describe(cl_device_id id) {
  const auto words = [&](cl_device_info name) { return query_text(cl().GetDeviceInfo, id, name); };
  const auto number = [&](cl_device_info name) {
    return static_cast<int>(property<cl_uint>(id, name));
  };
  const bool nvidia =
      words(CL_DEVICE_EXTENSIONS).find("cl_nv_compiler_options") != std::string::npos;
  return {
      .id = id,
      .model = words(CL_DEVICE_NAME),
      .driver = text(words(CL_DEVICE_VERSION), ", driver ", words(CL_DRIVER_VERSION)),
      .is_gpu = (property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
      .divides_exactly = (property<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
                          CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .compute_units = number(CL_DEVICE_MAX_COMPUTE_UNITS),
      .nvidia_capability = nvidia ? 10 * number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                        number(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)
                                  : 0,
      .memory_bytes = static_cast<i64>(property<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
      .max_buffer_bytes = static_cast<i64>(
          std::min(property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), addressable_bytes)),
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

std::vector<Hardware> find_hardware() {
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
      found.push_back(describe(id));
    }
  }
  std::stable_partition(found.begin(), found.end(), [](const Hardware& one) { return one.is_gpu; });
  return found;
}

}  // namespace bitspike::detail::gpu
