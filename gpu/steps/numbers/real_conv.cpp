#include "bitspike/gpu/steps/numbers/paths.hpp"

namespace bitspike::detail::gpu {

ConvNumbers::ConvNumbers(DeviceQueue& queue, const RealConv& step)
    : defines(
          "-DUNIT=float -DVALUE=float -DTOTAL=float -DRESULT=float -DREALS=1 -DINT8=0 -DLIMITED=0"),
      sample_bytes(output_bytes(step)) {
  argument.relu = flag(step.relu);
  std::vector<float> bias(step.bias.begin(), step.bias.end());
  bias.resize(round_up(step.shape.filters, 4));
  per_filter = queue.upload(bias);
}

std::unique_ptr<Kernel> prepare(const Target& target, const RealConv& step) {
  return prepare_conv(target, step, tilings_for(target, step.shape));
}

}  // namespace bitspike::detail::gpu
