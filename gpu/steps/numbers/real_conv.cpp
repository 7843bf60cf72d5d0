#include "bitspike/gpu/steps/numbers/paths.hpp"

namespace bitspike::detail::gpu {

ConvNumbers::ConvNumbers(DeviceQueue& queue, const RealConv& step)
    : defines(
          "-DUNIT=float -DVALUE=float -DTOTAL=float -DRESULT=float -DREALS=1 -DINT8=0 -DLIMITED=0"),
      sample_bytes(output_bytes(step)) {
  argument.relu = flag(step.relu);
  const Buffer bias = queue.upload(step.bias);
  per_filter = queue.zeros(4 * round_up(step.shape.filters, 4));
  queue.copy({bias, 0, bias.bytes}, {per_filter, 0, bias.bytes}, 1, bias.bytes);
}

std::unique_ptr<Kernel> prepare(const Target& target, const RealConv& step) {
  return prepare_conv(target, step, tilings_for(target, step.shape));
}

}  // namespace bitspike::detail::gpu
