#pragma once

#include <string>

namespace bitspike {

namespace detail {
class Backend;
}

/// Where work runs. `device(name)` and `devices()` return these.
class Device {
 public:
  explicit Device(const detail::Backend& backend) : backend_(&backend) {}

  std::string name() const;
  /// The hardware, and the kernels that run on it.
  std::string description() const;
  const detail::Backend& backend() const { return *backend_; }

  bool operator==(const Device&) const = default;

 private:
  const detail::Backend* backend_;
};

}  // namespace bitspike
