#include "bitspike/gpu/driver/opencl/api.hpp"

namespace bitspike::detail::gpu::opencl {
namespace {

Api open_loader() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail<DeviceError>("no OpenCL loader is installed (", dlerror(),
                      "): apt-get install ocl-icd-libopencl1");
  Api api{};
#define BS_FIND(name) find_function(library, "cl" #name, api.name);
  BS_OPENCL_FUNCTIONS(BS_FIND)
#undef BS_FIND
  watch_for_forks();
  return api;
}

std::string status_name(cl_int status) {
  switch (status) {
#define BS_NAME(code) \
  case code:          \
    return #code
    BS_NAME(CL_DEVICE_NOT_FOUND);
    BS_NAME(CL_DEVICE_NOT_AVAILABLE);
    BS_NAME(CL_COMPILER_NOT_AVAILABLE);
    BS_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    BS_NAME(CL_OUT_OF_RESOURCES);
    BS_NAME(CL_OUT_OF_HOST_MEMORY);
    BS_NAME(CL_BUILD_PROGRAM_FAILURE);
    BS_NAME(CL_MAP_FAILURE);
    BS_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    BS_NAME(CL_INVALID_VALUE);
    BS_NAME(CL_INVALID_PLATFORM);
    BS_NAME(CL_INVALID_DEVICE);
    BS_NAME(CL_INVALID_CONTEXT);
    BS_NAME(CL_INVALID_COMMAND_QUEUE);
    BS_NAME(CL_INVALID_MEM_OBJECT);
    BS_NAME(CL_INVALID_BINARY);
    BS_NAME(CL_INVALID_BUILD_OPTIONS);
    BS_NAME(CL_INVALID_PROGRAM_EXECUTABLE);
    BS_NAME(CL_INVALID_KERNEL_NAME);
    BS_NAME(CL_INVALID_ARG_INDEX);
    BS_NAME(CL_INVALID_ARG_VALUE);
    BS_NAME(CL_INVALID_ARG_SIZE);
    BS_NAME(CL_INVALID_KERNEL_ARGS);
    BS_NAME(CL_INVALID_WORK_GROUP_SIZE);
    BS_NAME(CL_INVALID_WORK_ITEM_SIZE);
    BS_NAME(CL_INVALID_OPERATION);
    BS_NAME(CL_INVALID_BUFFER_SIZE);
    BS_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
#undef BS_NAME
    default:
      return text("status ", status);
  }
}

template <class Function, class Handle>
void release(Function Api::*function, Handle handle) {
  if (!forked()) (cl().*function)(handle);
}

}  // namespace

Api& cl() {
  require_unforked();
  static Api api = open_loader();
  return api;
}

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  const std::string message = text("OpenCL could not ", action, ": ", status_name(status));
  if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE && status != CL_OUT_OF_HOST_MEMORY)
    throw DeviceError(message);
  fail<OutOfMemory>(message, "; free some memory, or choose another device");
}

void Release::operator()(cl_command_queue queue) const {
  release(&Api::ReleaseCommandQueue, queue);
}
void Release::operator()(cl_context context) const { release(&Api::ReleaseContext, context); }
void Release::operator()(cl_kernel kernel) const { release(&Api::ReleaseKernel, kernel); }
void Release::operator()(cl_mem memory) const { release(&Api::ReleaseMemObject, memory); }
void Release::operator()(cl_program program) const { release(&Api::ReleaseProgram, program); }

}  // namespace bitspike::detail::gpu::opencl
