// Drivers are opened at run time, so that the library builds and runs without them.
#pragma once

#include <dlfcn.h>

#include "bitspike/core/error.hpp"

namespace bitspike::detail::gpu {

template <class Pointer>
void find_function(void* library, const char* name, Pointer& function) {
  function = reinterpret_cast<Pointer>(dlsym(library, name));
  if (function == nullptr) fail<DeviceError>("the installed driver is too old: it has no ", name);
}

/// To be called when a driver is opened. Its threads do not survive a fork, so a call would hang.
void watch_for_forks();
/// Whether this process was forked after that.
bool forked();
void require_unforked();

}  // namespace bitspike::detail::gpu
