#include "bitspike/gpu/steps/numbers/conv_numbers.hpp"

namespace bitspike::detail::gpu {

ConvNumbers::ConvNumbers(DeviceQueue& queue, const RealConv& step)
    : argument{.relu = step.relu ? 1 : 0},
      defines(
          "-DUNIT=float -DVALUE=float -DTOTAL=float -DRESULT=float -DREALS=1 -DINT8=0 -DLIMITED=0"),
      sample_bytes(output_bytes(step)) {
  std::vector<float> bias(step.bias.begin(), step.bias.end());
  bias.resize(round_up(step.shape.filters, 4));
  per_filter = queue.upload(bias);
}

ConvNumbers::ConvNumbers(DeviceQueue& queue, const IntConv& step)
    : long_totals(step.wide || step.accumulator), sample_bytes(output_bytes(step)) {
  const char* sum = step.wide ? "long" : "int";
  defines = text("-DUNIT=", step.int8 ? "char" : "int",
                 " -DVALUE=int -DTOTAL=", long_totals ? "long" : "int",
                 " -DRESULT=", step.int8 ? "char" : sum, " -DREALS=0 -DINT8=", step.int8 ? 1 : 0,
                 " -DLIMITED=", step.accumulator ? 1 : 0);
  if (const auto& limit = step.accumulator) {
    argument = {
        .accumulator_bits = limit->bits, .wraps = limit->wraps ? 1 : 0, .tally = limit->tally};
  }
  if (const auto& int8 = step.int8) {
    argument = {
        .input_zero = int8->input_zero, .output_zero = int8->output_zero, .shift = int8->shift};
    std::vector<i32> in_fours(2 * round_up(step.shape.filters, 4));
    for (i64 filter = 0; filter < step.shape.filters; ++filter) {
      const i64 at = filter / 4 * 8 + filter % 4;
      in_fours[at] = int8->bias[filter];
      in_fours[at + 4] = int8->multiplier[filter];
    }
    per_filter = queue.upload(in_fours);
  }
}

Recipe ConvNumbers::recipe(std::string_view file, const std::string& options) const {
  return {embedded_source({"prelude.h", "floats.h", "levels.h", "integers.h", "window.cl",
                           "fours.cl", "conv_numbers.cl", file}),
          defines + options};
}

std::vector<Term> terms_of(const Convolution& shape, i64 depth) {
  std::vector<Term> terms;
  for (int tap = 0; tap < shape.taps(); ++tap) {
    const i32 dy = tap / shape.columns.kernel * shape.rows.dilation;
    const i32 dx = tap % shape.columns.kernel * shape.columns.dilation;
    const u32 first = (as_uint(dy) * shape.columns.size + dx) * shape.channels;
    for (int channel = 0; channel < shape.group_channels(); ++channel) {
      terms.push_back({dy, dx, first + channel});
    }
  }
  terms.resize(round_up(shape.fan_in(), depth) + depth,
               {shape.rows.pad_before + shape.rows.size, 0, 0});
  return terms;
}

}  // namespace bitspike::detail::gpu
