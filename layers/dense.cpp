#include "bitspike/layers/dense.hpp"

namespace bitspike {

using namespace detail;

Convolution DenseLayer::convolution(const Shape& input) const {
  const Shape& shape = weights().shape();
  if (input != Shape{shape[1]}) {
    fail("weights of shape ", shape_text(shape), " take an input of shape ", shape_text({shape[1]}),
         ", not ", shape_text(input), input.size() > 1 ? "; put a FlattenLayer before it" : "");
  }
  return make_dense(shape[1], shape[0]);
}

}  // namespace bitspike
