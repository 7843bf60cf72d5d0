// What the operations share.
#pragma once

#include "bitspike/bitstream/device_array.hpp"
#include "bitspike/core/float_mode.hpp"

namespace bitspike::detail {

/// Refuses an operand or result of 2^31 elements or more, and returns the number of elements.
i64 checked_size(const Shape& shape);

void require_shape(const char* name, const Shape& found, const Shape& expected, const char* form);

/// One operation's work on a device.
class Call {
 public:
  explicit Call(const Device& device) : device_(device), queue_(device.backend().queue()) {}

  Queue& queue() { return *queue_; }

  /// The array's elements on this device, for as long as the call lasts.
  Buffer operand(const DeviceArray& array) {
    return operands_.emplace_back(array.to(device_)).buffer();
  }
  Buffer zeros(i64 bytes) { return bytes > 0 ? queue_->zeros(bytes) : Buffer{}; }

  Buffer run(const Step& step, const Batch& batch) {
    return kernels_.emplace_back(device_.backend().prepare(step))->run(*queue_, batch);
  }
  /// `buffer` itself, where that moves nothing.
  Buffer transposed(const Transpose& step, const Buffer& buffer, i64 samples) {
    return step.rows == 1 || step.columns == 1 ? buffer : run(step, {{buffer}, samples});
  }

  /// Waits for the work so far.
  DeviceArray result(const Shape& shape, const std::string& dtype, const Buffer& buffer) {
    queue_->finish();
    return {shape, dtype, device_, buffer};
  }

 private:
  StandardFloatMode mode_;
  Device device_;
  // Before the queue, so that they outlive its work even after an error.
  std::vector<DeviceArray> operands_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::unique_ptr<Queue> queue_;
};

/// A convolution of a batch of images in either layout.
struct ImageConvolution {
  ImageConvolution(const Shape& images, const Shape& weights, const ConvOptions& options,
                   Layout order);
  /// For a dense layer.
  ImageConvolution(const Convolution& dense, i64 samples)
      : shape(dense), result{samples, dense.filters}, layout(Layout::NHWC) {}

  /// Runs a channels-last kernel on `batch`, whose first operand is the images.
  Buffer run(Call& call, const Kernel& kernel, Batch batch) const;

  Convolution shape;
  Shape result;
  Layout layout;
};

}  // namespace bitspike::detail
