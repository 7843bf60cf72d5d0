// The part of CUDA's driver API that is used, declared here so that no toolkit is needed to build.
#pragma once

#include <cstddef>

#include "bitspike/gpu/driver/driver.hpp"
#include "bitspike/gpu/driver/loading.hpp"

namespace bitspike::detail::gpu::cuda {

using Status = int;
/// A context, stream, event, module or function; or an address on the device.
using Handle = void*;

inline constexpr Status success = 0, out_of_memory = 2, no_device = 100, not_found = 500,
                        not_ready = 600;
inline constexpr int max_dynamic_shared_bytes = 8;
inline constexpr unsigned stream_non_blocking = 1, event_without_timing = 2;

enum class Attribute {
  kilohertz = 13,
  multiprocessors = 16,
  integrated = 18,
  capability_major = 75,
  capability_minor = 76
};

// Each has its name, the version of that, and its parameters.
// clang-format off
#define BS_CUDA_FUNCTIONS(each)                                                                 \
  each(Init, , unsigned)                                                                        \
  each(DriverGetVersion, , int*)                                                                \
  each(GetErrorName, , Status, const char**)                                                    \
  each(DeviceGetCount, , int*)                                                                  \
  each(DeviceGet, , int*, int)                                                                  \
  each(DeviceGetName, , char*, int, int)                                                        \
  each(DeviceGetAttribute, , int*, Attribute, int)                                              \
  each(DeviceTotalMem, _v2, std::size_t*, int)                                                  \
  each(DevicePrimaryCtxRetain, , Handle*, int)                                                  \
  each(CtxPushCurrent, _v2, Handle)                                                             \
  each(CtxPopCurrent, _v2, Handle*)                                                             \
  each(CtxSynchronize, , void)                                                                  \
  each(MemAlloc, _v2, Handle*, std::size_t)                                                     \
  each(MemFree, _v2, Handle)                                                                    \
  each(MemAllocHost, _v2, void**, std::size_t)                                                  \
  each(MemFreeHost, , void*)                                                                    \
  each(MemsetD32Async, , Handle, unsigned, std::size_t, Handle)                                 \
  each(MemcpyHtoDAsync, _v2, Handle, const void*, std::size_t, Handle)                          \
  each(MemcpyDtoHAsync, _v2, void*, Handle, std::size_t, Handle)                                \
  each(StreamCreate, , Handle*, unsigned)                                                       \
  each(StreamDestroy, _v2, Handle)                                                              \
  each(StreamSynchronize, , Handle)                                                             \
  each(StreamWaitEvent, , Handle, Handle, unsigned)                                             \
  each(EventCreate, , Handle*, unsigned)                                                        \
  each(EventDestroy, _v2, Handle)                                                               \
  each(EventRecord, , Handle, Handle)                                                           \
  each(EventQuery, , Handle)                                                                    \
  each(EventSynchronize, , Handle)                                                              \
  each(ModuleLoadData, , Handle*, const void*)                                                  \
  each(ModuleUnload, , Handle)                                                                  \
  each(ModuleGetFunction, , Handle*, Handle, const char*)                                       \
  each(ModuleGetGlobal, _v2, Handle*, std::size_t*, Handle, const char*)                        \
  each(FuncSetAttribute, , Handle, int, int)                                                    \
  each(LaunchKernel, , Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
       unsigned, Handle, const void* const*, void**)
// clang-format on

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name
#define BS_DECLARE(name, version, ...) Status (*name)(__VA_ARGS__);
  BS_CUDA_FUNCTIONS(BS_DECLARE)
#undef BS_DECLARE
};

/// Throws `DeviceError` if there is no driver, or in a forked process.
const Api& cu();

/// Throws `DeviceError`, with the status by name, unless it is a success.
void check(Status status, const char* action);

/// 13 for CUDA 13.x: the newest compiler whose programs the driver can run.
int driver_release();

std::unique_ptr<Driver> open(int device, int capability);

}  // namespace bitspike::detail::gpu::cuda
