// Python ends a daemon thread that asks for the GIL during shutdown by unwinding it, which aborts
// the process in a destructor or in the thread pool. Here such a thread waits for the exit instead.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include "bitspike/core/threads.hpp"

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

/// With the GIL held. Throws what a signal's handler raises, such as `KeyboardInterrupt`.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

struct Interruptible : detail::Heartbeat {
  Interruptible()
      : Heartbeat([] {
          const GilHeld held;
          check_signals();
        }) {}
};

using WithoutGil = pybind11::call_guard<GilReleased, Interruptible>;

}  // namespace bitspike::bindings
