#pragma once

#include <functional>
#include <string>
#include <type_traits>

#include "bitspike/core/backend.hpp"
#include "bitspike/core/device.hpp"
#include "bitspike/core/fields.hpp"

namespace bitspike {

namespace detail {

template <class T>
std::string dtype_name() {
  return (std::is_floating_point_v<T> ? "float"
          : std::is_signed_v<T>       ? "int"
                                      : "uint") +
         std::to_string(8 * sizeof(T));
}

template <class T, class Array>
void require_dtype(const char* name, const Array& array) {
  if (array.dtype() != dtype_name<T>())
    fail(name, " must be ", dtype_name<T>(), ", not ", array.dtype());
}

}  // namespace detail

/// An immutable row-major array on one device. Copies share the elements.
class DeviceArray {
 public:
  /// On the CPU, sharing the tensor's elements.
  template <class T>
  DeviceArray(const Tensor<T>& values)
      : DeviceArray(values.shape(), detail::dtype_name<T>(), values.storage(),
                    values.size() * sizeof(T)) {}

  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return detail::element_count(shape_); }
  /// As NumPy names it: "float32", "int8", ...
  const std::string& dtype() const { return dtype_; }
  const Device& device() const { return device_; }

  DeviceArray to(const Device& device) const;
  /// As `to`, but it shares no memory with this one.
  DeviceArray copy_on(const Device& device) const;

  /// The elements in host memory. Refuses a `T` that is not their type.
  template <class T>
  Tensor<T> tensor() const {
    detail::require_dtype<T>("the array", *this);
    return Tensor<T>::sharing(shape_, download());
  }

  // The rest is for operations.

  /// The queue that wrote `buffer` has finished.
  DeviceArray(Shape shape, std::string dtype, const Device& device, detail::Buffer buffer);
  const detail::Buffer& buffer() const { return buffer_; }
  detail::HostBytes download() const;

  /// The kernel of a step that has this array as its weights. The latest is kept for as long as the
  /// device and `settings`, which hold all else that the step depends on, stay the same.
  std::shared_ptr<const detail::Kernel> kernel(const Device& device, const detail::Fields& settings,
                                               const std::function<detail::Step()>& step) const;

 private:
  struct Prepared;

  DeviceArray(const Shape& shape, std::string dtype, const detail::HostBytes& data,
              std::size_t bytes);

  Shape shape_;
  std::string dtype_;
  Device device_;
  detail::Buffer buffer_;
  std::shared_ptr<Prepared> prepared_;
};

}  // namespace bitspike
