#pragma once

#include <atomic>

#include "bitspike/core/backend.hpp"

namespace bitspike::detail {

/// Counts the bytes that the living kernels of a device keep of what they could make again.
class Budget {
 public:
  /// The kernel that `make` gives, which holds `bytes` for as long as it lives. Null if all would
  /// then hold more than `ceiling`.
  std::unique_ptr<Kernel> keep(i64 bytes, i64 ceiling,
                               const std::function<std::unique_ptr<Kernel>()>& make);

 private:
  std::atomic<i64> held_ = 0;
};

}  // namespace bitspike::detail
