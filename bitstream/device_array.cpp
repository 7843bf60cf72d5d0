#include "bitspike/bitstream/device_array.hpp"

#include <algorithm>
#include <mutex>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/cpu/backends.hpp"

namespace bitspike {

using namespace detail;

struct DeviceArray::Prepared {
  std::mutex mutex;
  const Backend* backend = nullptr;
  Fields settings;
  std::shared_ptr<const Kernel> kernel;
};

DeviceArray::DeviceArray(Shape shape, std::string dtype, const Device& device, Buffer buffer)
    : shape_(std::move(shape)),
      dtype_(std::move(dtype)),
      device_(device),
      buffer_(std::move(buffer)),
      prepared_(std::make_shared<Prepared>()) {}

DeviceArray::DeviceArray(const Shape& shape, std::string dtype, const HostBytes& data,
                         std::size_t bytes)
    : DeviceArray(shape, std::move(dtype), Device(*cpu::backends().back()),
                  {std::const_pointer_cast<void>(data), static_cast<i64>(bytes)}) {}

HostBytes DeviceArray::download() const {
  return buffer_.bytes == 0 ? nullptr : device_.backend().queue()->download(buffer_);
}

DeviceArray DeviceArray::to(const Device& device) const {
  DeviceArray moved = *this;
  moved.device_ = device;
  if (buffer_.bytes > 0 && device.backend().memory_space() != device_.backend().memory_space()) {
    const auto queue = device.backend().queue();
    moved.buffer_ = queue->upload(download(), buffer_.bytes);
    queue->finish();
  }
  return moved;
}

DeviceArray DeviceArray::copy_on(const Device& device) const {
  if (buffer_.bytes == 0 || device.backend().memory_space() != device_.backend().memory_space())
    return {shape_, dtype_, device, to(device).buffer_};
  // A device takes no row of 2^31 bytes.
  constexpr i64 piece = 1 << 30;
  const auto queue = device.backend().queue();
  const Buffer own = queue->allocate(buffer_.bytes);
  for (i64 at = 0; at < own.bytes; at += piece) {
    const i64 bytes = std::min(piece, own.bytes - at);
    queue->copy({buffer_, at, bytes}, {own, at, bytes}, 1, bytes);
  }
  queue->finish();
  return {shape_, dtype_, device, own};
}

std::shared_ptr<const Kernel> DeviceArray::kernel(const Device& device, const Fields& settings,
                                                  const std::function<Step()>& step) const {
  Prepared& latest = *prepared_;
  const std::lock_guard lock(latest.mutex);
  if (latest.backend != &device.backend() || first_difference(settings, latest.settings)) {
    const StandardFloatMode mode;
    latest.kernel = device.backend().prepare(step());
    latest.backend = &device.backend();
    latest.settings = settings;
  }
  return latest.kernel;
}

}  // namespace bitspike
