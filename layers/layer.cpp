#include "bitspike/layers/layer.hpp"

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

detail::Value detail::JoinLayer::lower(detail::Lowering& lowering,
                                       const detail::Value& input) const {
  return join(lowering, {input});
}

Shape detail::output_shape(const Layer& layer, const std::vector<Shape>& edges) {
  const JoinLayer* joins = joining(layer);
  return joins != nullptr ? joins->joined_shape(edges) : layer.output_shape(edges.at(0));
}

}  // namespace bitspike
