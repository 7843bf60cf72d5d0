// The OpenCL 1.2 C API, from a loader that is opened at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <type_traits>

#include "bitspike/gpu/driver/driver.hpp"
#include "bitspike/gpu/driver/loading.hpp"

namespace bitspike::detail::gpu::opencl {

#define BS_OPENCL_FUNCTIONS(each)                                                              \
  each(BuildProgram) each(CreateBuffer) each(CreateCommandQueue) each(CreateContext)           \
      each(CreateKernel) each(CreateProgramWithBinary) each(CreateProgramWithSource)           \
          each(EnqueueFillBuffer) each(EnqueueMapBuffer) each(EnqueueNDRangeKernel)            \
              each(EnqueueReadBuffer) each(EnqueueUnmapMemObject) each(EnqueueWriteBuffer)     \
                  each(Finish) each(GetDeviceIDs) each(GetDeviceInfo) each(GetPlatformIDs)     \
                      each(GetProgramBuildInfo) each(GetProgramInfo) each(ReleaseCommandQueue) \
                          each(ReleaseContext) each(ReleaseKernel) each(ReleaseMemObject)      \
                              each(ReleaseProgram) each(SetKernelArg)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name
#define BS_DECLARE(name) decltype(&cl##name) name;
  BS_OPENCL_FUNCTIONS(BS_DECLARE)
#undef BS_DECLARE
};

/// Throws `DeviceError` if there is no loader, or in a forked process. Only a test changes it.
Api& cl();

/// Throws `DeviceError`, with the status by name, unless it is a success.
void check(cl_int status, const char* action);

struct Release {
  void operator()(cl_command_queue queue) const;
  void operator()(cl_context context) const;
  void operator()(cl_kernel kernel) const;
  void operator()(cl_mem memory) const;
  void operator()(cl_program program) const;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a function that makes an object and has its status as the last parameter.
template <class Function, class... Arguments>
auto create(const char* action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto handle = function(arguments..., &status);
  check(status, action);
  return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

/// Calls a query whose answer is a string.
template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
  std::size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "answer a query");
  std::string answer(size, '\0');
  check(function(arguments..., size, answer.data(), nullptr), "answer a query");
  return answer.substr(0, answer.find('\0'));
}

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  check(cl().GetDeviceInfo(device, name, sizeof value, &value, nullptr), "describe a device");
  return value;
}

std::unique_ptr<Driver> open(cl_device_id device, bool is_nvidia);

}  // namespace bitspike::detail::gpu::opencl
