#include "bitspike/gpu/steps/numbers/conv_numbers.hpp"

namespace bitspike::detail::gpu {

Recipe ConvNumbers::recipe(std::string_view file, const std::string& options) const {
  return {embedded_source({file}), defines + options};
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
