#include "bitspike/gpu/driver/loading.hpp"

#include <pthread.h>

#include <atomic>

namespace bitspike::detail::gpu {
namespace {

std::atomic<bool> is_forked = false;

}  // namespace

void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
}

bool forked() { return is_forked; }

void require_unforked() {
  if (forked()) {
    fail<DeviceError>(
        "OpenCL and CUDA cannot run in a process that was forked after its parent used them: start "
        "workers with \"spawn\", or use device \"cpu\"");
  }
}

}  // namespace bitspike::detail::gpu
