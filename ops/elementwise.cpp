#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/ops/call.hpp"
#include "bitspike/ops/ops.hpp"

namespace bitspike::ops {

using namespace detail;

namespace {

DeviceArray combine(Operator op, const DeviceArray& a, const DeviceArray& b, const Device& device) {
  require_dtype<float>("a", a);
  require_dtype<float>("b", b);
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  if (checked_size(shape) == 0) return {shape, a.dtype(), device, {}};
  Call call(device);
  const Batch batch{{call.operand(a), call.operand(b)}};
  return call.result(shape, a.dtype(), call.run(make_elementwise(op, a.shape(), b.shape()), batch));
}

}  // namespace

DeviceArray add(const DeviceArray& a, const DeviceArray& b, const Device& device) {
  return combine(Operator::add, a, b, device);
}

DeviceArray subtract(const DeviceArray& a, const DeviceArray& b, const Device& device) {
  return combine(Operator::subtract, a, b, device);
}

DeviceArray multiply(const DeviceArray& a, const DeviceArray& b, const Device& device) {
  return combine(Operator::multiply, a, b, device);
}

DeviceArray divide(const DeviceArray& a, const DeviceArray& b, const Device& device) {
  return combine(Operator::divide, a, b, device);
}

DeviceArray sum(const DeviceArray& a, std::optional<i64> axis, const Device& device) {
  const auto [of, dtype] =
      choose<std::pair<Sum::Of, const char*>>("the dtype to sum", a.dtype(),
                                              {{"float32", {Sum::Of::reals, "float32"}},
                                               {"int32", {Sum::Of::signed_integers, "int64"}},
                                               {"uint32", {Sum::Of::unsigned_integers, "uint64"}}});
  Sum step{1, checked_size(a.shape()), 1, of};
  Shape shape;
  if (axis) {
    shape = a.shape();
    const auto axes = std::ssize(shape);
    if (*axis < -axes || *axis >= axes) fail("shape ", shape_text(shape), " has no axis ", *axis);
    const auto summed = shape.begin() + (*axis + axes) % axes;
    step = {element_count({shape.begin(), summed}), *summed,
            element_count({summed + 1, shape.end()}), of};
    shape.erase(summed);
    checked_size(shape);
  }
  Call call(device);
  return call.result(
      shape, dtype,
      a.size() == 0 ? call.zeros(output_bytes(step)) : call.run(step, {{call.operand(a)}}));
}

}  // namespace bitspike::ops
