// Python ends a daemon thread that asks for the GIL during shutdown by unwinding it, which aborts
// the process in a destructor or in the thread pool. Here such a thread waits for the exit instead.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

namespace bitspike::bindings {

template <class Take>
void take_gil(const Take& take) {
  try {
    take();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class GilReleased {
 public:
  GilReleased() : thread_(PyEval_SaveThread()) {}
  ~GilReleased() {
    take_gil([&] { PyEval_RestoreThread(thread_); });
  }
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;

 private:
  PyThreadState* thread_;
};

class GilHeld {
 public:
  GilHeld() {
    take_gil([&] { before_ = PyGILState_Ensure(); });
  }
  ~GilHeld() { PyGILState_Release(before_); }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;

 private:
  PyGILState_STATE before_{};
};

using WithoutGil = pybind11::call_guard<GilReleased>;

}  // namespace bitspike::bindings
