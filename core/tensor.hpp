#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "bitspike/core/error.hpp"
#include "bitspike/core/shape.hpp"

namespace bitspike {

namespace detail {
/// Any dense Eigen matrix, array or expression, told without including Eigen.
template <class M>
concept EigenDense = requires(const M& matrix) {
  M::IsVectorAtCompileTime;
  matrix.eval()(0, 0);
};
}  // namespace detail

/// An immutable row-major array in host memory. Copies share the elements.
template <class T>
class Tensor {
 public:
  using value_type = T;

  Tensor() = default;

  Tensor(Shape shape, std::vector<T> values)
      : shape_(std::move(shape)), size_(detail::element_count(shape_)) {
    if (std::ssize(values) != size_) {
      detail::fail("shape ", detail::shape_text(shape_), " holds ", size_, " values, not ",
                   values.size());
    }
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    storage_ = {owner, owner->data()};
  }

  /// Copies an Eigen matrix as (rows, columns), or an Eigen vector as one axis.
  template <detail::EigenDense M>
  Tensor(const M& matrix) {
    const auto& evaluated = matrix.eval();
    std::vector<T> values;
    values.reserve(evaluated.size());
    for (std::int64_t row = 0; row < evaluated.rows(); ++row) {
      for (std::int64_t column = 0; column < evaluated.cols(); ++column) {
        values.push_back(static_cast<T>(evaluated(row, column)));
      }
    }
    *this = {M::IsVectorAtCompileTime ? Shape{evaluated.size()}
                                      : Shape{evaluated.rows(), evaluated.cols()},
             std::move(values)};
  }

  /// Keeps `storage` alive, and does not copy it.
  static Tensor sharing(Shape shape, const std::shared_ptr<const void>& storage) {
    Tensor tensor;
    tensor.size_ = detail::element_count(shape);
    tensor.shape_ = std::move(shape);
    tensor.storage_ = std::static_pointer_cast<const T>(storage);
    return tensor;
  }

  /// Neither copies nor owns `data`, which must outlive the tensor and its copies.
  static Tensor view(Shape shape, const T* data) {
    return sharing(std::move(shape), {std::shared_ptr<void>(), data});
  }

  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  const T* data() const { return storage_.get(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  const T& operator[](std::int64_t flat_index) const { return data()[flat_index]; }
  const std::shared_ptr<const T>& storage() const { return storage_; }

  /// A tensor with elements of its own.
  Tensor copy() const { return {shape_, std::vector<T>(begin(), end())}; }

  Tensor reshaped(Shape shape) const {
    if (detail::element_count(shape) != size_) {
      detail::fail("cannot reshape ", detail::shape_text(shape_), " to ",
                   detail::shape_text(shape));
    }
    return sharing(std::move(shape), storage_);
  }

  /// `count` entries of the first axis, from `first` on.
  Tensor rows(std::int64_t first, std::int64_t count) const {
    if (shape_.empty() || first < 0 || count < 0 || count > shape_[0] - first) {
      detail::fail("shape ", detail::shape_text(shape_), " has no ", count, " rows from ", first);
    }
    Shape shape = shape_;
    shape[0] = count;
    const std::int64_t offset = first == 0 ? 0 : first * (size_ / shape_[0]);
    return sharing(std::move(shape), {storage_, data() + offset});
  }

 private:
  Shape shape_{0};
  std::int64_t size_ = 0;
  std::shared_ptr<const T> storage_;
};

/// Real values, levels, counts, or the words of streams.
using AnyTensor =
    std::variant<Tensor<float>, Tensor<std::int32_t>, Tensor<std::int64_t>, Tensor<std::uint64_t>>;

}  // namespace bitspike
