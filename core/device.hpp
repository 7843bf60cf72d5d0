#pragma once

#include <string>

#include "bitspike/core/backend.hpp"

namespace bitspike {

/// Where work runs. `device(name)` and `devices()` return these.
class Device {
 public:
  explicit Device(const detail::Backend& backend) : backend_(&backend) {}

  std::string name() const { return backend_->name(); }
  /// The hardware, and the kernels that run on it.
  std::string description() const { return backend_->description(); }
  const detail::Backend& backend() const { return *backend_; }

  bool operator==(const Device&) const = default;

 private:
  const detail::Backend* backend_;
};

}  // namespace bitspike
