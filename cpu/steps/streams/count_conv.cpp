// Counts of streams that the caller made, so both operands are packed as the product goes.

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/product.hpp"

namespace bitspike::detail::cpu {

/// The first term is the input's own share. XNOR matches are 2 |x AND w| - |x| + (cycles - |w|),
/// and the second term adds the last part for the taps inside the image.
std::unique_ptr<Kernel> drive(const Isa& isa, const CountConv& step) {
  if (step.shape.taps() > Product::max_taps) return scalar_backend().prepare(step);
  constexpr u32 every_bit = ~u32{0};
  const i64 words = words_for(step.length);
  const bool xnor = step.gate == Gate::Xnor;
  const Product product(isa, step.shape, words, {xnor ? 2 : 1, 0, xnor ? 1 : 0});
  // Gives all the ones, and those that are in both halves of a word.
  const auto split = [&isa, words](const Buffer& streams, i64 first, const Slab& slab, bool weights,
                                   Planes to) {
    const u64* from =
        elements<u64>(streams) + (first + slab.channels.first) * words + slab.words.first;
    u32 ones = 0;
    const u32 both = isa.split({from, 1, slab.depth(), weights, to.halves, to.parity, &ones});
    return std::pair(ones, both);
  };
  return as_kernel(product.cost(), [=](Queue& /*queue*/, const Batch& batch) {
    const Convolution& shape = step.shape;
    const auto inputs = [&](const Slab& slab, i64 group, i64 sample, i64 pixel, i64 count,
                            Planes to, i64 stride) {
      const i64 first =
          sample * shape.inputs() + pixel * shape.channels + group * shape.group_channels();
      for (i64 i = 0; i < count; ++i, to = to + stride) {
        const auto [ones, both] =
            split(batch.operands[0], first + i * shape.channels, slab, false, to);
        to.terms[0] = xnor ? 2 * both - ones : both;
        if (xnor) to.terms[1] = every_bit;
      }
    };
    const auto weights = [&](const Slab& slab, i64 filter, i64 tap, Planes to) {
      const i64 first = filter * shape.fan_in() + tap * shape.group_channels();
      const auto [ones, both] = split(batch.operands[1], first, slab, true, to);
      to.terms[0] = every_bit;
      if (xnor) to.terms[1] = slab.channels.count * slab.cycles(step.length) - ones;
      return (ones - both) * (xnor ? 2 : 1);
    };
    return product.run<i64>(batch.samples, inputs, weights);
  });
}

}  // namespace bitspike::detail::cpu
