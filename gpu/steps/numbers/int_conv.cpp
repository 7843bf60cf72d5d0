#include "bitspike/gpu/steps/numbers/paths.hpp"

namespace bitspike::detail::gpu {

ConvNumbers::ConvNumbers(DeviceQueue& queue, const IntConv& step)
    : long_totals(step.wide || step.accumulator), sample_bytes(output_bytes(step)) {
  const char* sum = step.wide ? "long" : "int";
  defines = text("-DUNIT=", step.int8 ? "char" : "int",
                 " -DVALUE=int -DTOTAL=", long_totals ? "long" : "int",
                 " -DRESULT=", step.int8 ? "char" : sum, " -DREALS=0 -DINT8=", step.int8 ? 1 : 0,
                 " -DLIMITED=", step.accumulator ? 1 : 0);
  if (const auto& limit = step.accumulator) {
    argument.accumulator_bits = limit->bits;
    argument.wraps = flag(limit->wraps);
    argument.tally = limit->tally;
  }
  if (const auto& int8 = step.int8) {
    argument.input_zero = int8->input_zero;
    argument.output_zero = int8->output_zero;
    argument.shift = int8->shift;
    std::vector<i32> in_fours(2 * round_up(step.shape.filters, 4));
    for (i64 filter = 0; filter < step.shape.filters; ++filter) {
      const i64 at = filter / 4 * 8 + filter % 4;
      in_fours[at] = int8->bias[filter];
      in_fours[at + 4] = int8->multiplier[filter];
    }
    per_filter = queue.upload(in_fours);
  }
}

std::unique_ptr<Kernel> prepare(const Target& target, const IntConv& step) {
  if (step.accumulator) return prepare_conv(target, step, {});
  const auto tilings = tilings_for(target, step.shape);
  if (!tilings.empty() && suits_bytes(step) && multiplies_bytes(target)) {
    return prepare_byte_conv(target, step);
  }
  return prepare_conv(target, step, tilings);
}

}  // namespace bitspike::detail::gpu
