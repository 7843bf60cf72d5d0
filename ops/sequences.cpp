#include "bitspike/core/finite.hpp"
#include "bitspike/ops/call.hpp"
#include "bitspike/ops/ops.hpp"

namespace bitspike::ops {

using namespace detail;

namespace {

/// `output` is (batch, steps, ...).
OutputAndState advance(const Kernel& kernel, const std::vector<DeviceArray>& operands,
                       const Shape& output, const std::optional<DeviceArray>& start,
                       const Shape& state_shape, const Device& device) {
  const i64 state_size = checked_size(state_shape);
  for (const DeviceArray& operand : operands) checked_size(operand.shape());
  if (output[0] * output[1] == 0) {
    // A copy, since the state given may be a view of the caller's memory.
    const Tensor<float> same =
        start ? start->tensor<float>().copy() : Tensor(state_shape, std::vector<float>(state_size));
    return {{output, "float32", device, {}}, DeviceArray(same).to(device)};
  }
  Call call(device);
  Buffer state = start ? call.operand(*start) : call.zeros(4 * state_size);
  Batch batch{
      .operands = {}, .samples = output[0] * output[1], .steps = output[1], .state = &state};
  for (const DeviceArray& operand : operands) batch.operands.push_back(call.operand(operand));
  const Buffer made = kernel.run(call.queue(), batch);
  return {call.result(output, "float32", made), {state_shape, "float32", device, state}};
}

void require_axes(const char* name, const DeviceArray& array, std::size_t axes, const char* form) {
  require_dtype<float>(name, array);
  const Shape& shape = array.shape();
  if (shape.size() != axes || std::find(shape.begin() + 2, shape.end(), 0) != shape.end()) {
    fail(name, " must be ", form, ", where only the first two may be 0, not ", shape_text(shape));
  }
}

void require_reals(const char* name, const DeviceArray& array, const Shape& shape,
                   const char* form) {
  require_dtype<float>(name, array);
  require_shape(name, array.shape(), shape, form);
}

}  // namespace

OutputAndState causal_conv1d(const DeviceArray& x, const DeviceArray& w,
                             const std::optional<DeviceArray>& window, const Device& device) {
  require_axes("x", x, 3, "(batch, steps, channels)");
  const i64 channels = x.shape()[2];
  const i64 taps = w.shape().empty() ? 1 : std::max<i64>(w.shape().back(), 1);
  require_reals("w", w, {channels, taps}, "(channels, taps)");
  require_between("the number of weights", w.size(), 1, max_layer_elements);
  const Shape window_shape{x.shape()[0], channels, taps - 1};
  if (window) require_reals("window", *window, window_shape, "(batch, channels, taps - 1)");
  const auto kernel = w.kernel(device, {}, [&] {
    return CausalConv{channels, taps, finite_copy("weights", w.tensor<float>())};
  });
  return advance(*kernel, {x}, x.shape(), window, window_shape, device);
}

OutputAndState gated_delta(const DeviceArray& q, const DeviceArray& k, const DeviceArray& v,
                           const DeviceArray& decay, const DeviceArray& beta,
                           const std::optional<DeviceArray>& state, double scale,
                           const Device& device) {
  require_axes("q", q, 4, "(batch, steps, heads, dk)");
  require_axes("v", v, 4, "(batch, steps, heads, dv)");
  const Shape gates(q.shape().begin(), q.shape().end() - 1);
  const StandardFloatMode mode;
  const GatedDelta step{gates[2], q.shape()[3], v.shape()[3], finite_real("scale", scale)};
  require_reals("k", k, q.shape(), "(batch, steps, heads, dk)");
  require_reals("v", v, with_trailing_axis(gates, step.values), "(batch, steps, heads, dv)");
  require_reals("decay", decay, gates, "(batch, steps, heads)");
  require_reals("beta", beta, gates, "(batch, steps, heads)");
  const Shape state_shape{gates[0], step.heads, step.values, step.keys};
  if (state) require_reals("state", *state, state_shape, "(batch, heads, dv, dk)");
  return advance(*device.backend().prepare(step), {q, k, v, decay, beta}, v.shape(), state,
                 state_shape, device);
}

}  // namespace bitspike::ops
