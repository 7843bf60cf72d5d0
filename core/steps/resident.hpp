// A step's tensor that changes at every step of training is *resident*: it lies on the GPU that
// prepares the step, and the host has only its shape. `Queue::upload` gives its buffer, and is all
// that a GPU may do with the weights of a convolution.
#pragma once

#include "bitspike/core/buffer.hpp"
#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

/// The deleter of such a tensor's null storage, so that every copy has the buffer.
struct Residence {
  void operator()(const void* /*null*/) const {}
  Buffer buffer;
};

/// Without a buffer, it stands for a tensor that is still to come.
template <class T>
Tensor<T> resident_tensor(Shape shape, Buffer buffer = {}) {
  return Tensor<T>::sharing(std::move(shape), {nullptr, Residence{std::move(buffer)}});
}

template <class T>
bool is_resident(const Tensor<T>& tensor) {
  return tensor.data() == nullptr && tensor.size() > 0;
}

template <class T>
const Buffer& resident_buffer(const Tensor<T>& tensor) {
  return std::get_deleter<Residence>(tensor.storage())->buffer;
}

}  // namespace bitspike::detail
