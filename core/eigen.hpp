// Eigen matrices convert to `Tensor` by themselves. This is the way back.
#pragma once

#include <Eigen/Core>

#include "bitspike/core/tensor.hpp"

namespace bitspike {

/// A copy with a row for each entry of the first axis, and the other axes flattened.
template <class T>
Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> to_matrix(const Tensor<T>& tensor) {
  using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Shape shape = tensor.shape().empty() ? Shape{1} : tensor.shape();
  return Eigen::Map<const RowMajor>(tensor.data(), shape[0],
                                    detail::element_count(detail::without_leading_axis(shape)));
}

}  // namespace bitspike
