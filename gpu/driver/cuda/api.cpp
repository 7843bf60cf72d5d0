#include "bitspike/gpu/driver/cuda/api.hpp"

namespace bitspike::detail::gpu::cuda {
namespace {

Api open_library() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail<DeviceError>("CUDA has no driver (", dlerror(), "): for an NVIDIA GPU, install NVIDIA's");
  Api api{};
#define BS_FIND(name, version, ...) find_function(library, "cu" #name #version, api.name);
  BS_CUDA_FUNCTIONS(BS_FIND)
#undef BS_FIND
  watch_for_forks();
  return api;
}

}  // namespace

const Api& cu() {
  require_unforked();
  static const Api api = open_library();
  return api;
}

void check(Status status, const char* action) {
  if (status == success) return;
  const char* name = nullptr;
  cu().GetErrorName(status, &name);
  const std::string message =
      text("CUDA could not ", action, ": ", name != nullptr ? name : text("status ", status));
  if (status != out_of_memory) throw DeviceError(message);
  fail<OutOfMemory>(message, "; free some memory, or choose another device");
}

int driver_release() {
  int version = 0;
  check(cu().DriverGetVersion(&version), "say its version");
  return version / 1000;
}

}  // namespace bitspike::detail::gpu::cuda
