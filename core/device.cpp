#include "bitspike/core/device.hpp"

#include "bitspike/core/backend.hpp"

namespace bitspike {

std::string Device::name() const { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }

}  // namespace bitspike
