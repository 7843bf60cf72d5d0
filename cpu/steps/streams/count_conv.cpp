// Counts of streams that the caller made, so both operands are packed as the product goes.

#include "bitspike/cpu/backends.hpp"
#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/product.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr u32 every_bit = ~u32{0};

/// The first term is the input's own share. XNOR matches are 2 |x AND w| - |x| + (cycles - |w|),
/// and the second term adds the last part for the taps inside the image.
class CountKernel final : public Kernel {
 public:
  CountKernel(const Isa& isa, const CountConv& step)
      : isa_(isa),
        step_(step),
        words_(words_for(step.length)),
        xnor_(step.gate == Gate::Xnor),
        product_(isa, step.shape, words_, {xnor_ ? 2 : 1, 0, xnor_ ? 1 : 0}) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const Convolution& shape = step_.shape;
    const auto inputs = [&](const Slab& slab, i64 group, i64 sample, i64 pixel, i64 count,
                            Planes to, i64 stride) {
      const i64 first =
          sample * shape.inputs() + pixel * shape.channels + group * shape.group_channels();
      for (i64 i = 0; i < count; ++i, to = to + stride) {
        const auto [ones, both] =
            split(batch.operands[0], first + i * shape.channels, slab, false, to);
        to.terms[0] = xnor_ ? 2 * both - ones : both;
        if (xnor_) to.terms[1] = every_bit;
      }
    };
    const auto weights = [&](const Slab& slab, i64 filter, i64 tap, Planes to) {
      const i64 first = filter * shape.fan_in() + tap * shape.group_channels();
      const auto [ones, both] = split(batch.operands[1], first, slab, true, to);
      to.terms[0] = every_bit;
      if (xnor_) to.terms[1] = slab.channels.count * slab.cycles(step_.length) - ones;
      return (ones - both) * (xnor_ ? 2 : 1);
    };
    return product_.run<i64>(batch.samples, inputs, weights);
  }

  Cost cost() const override { return product_.cost(); }

 private:
  struct Ones {
    u32 all, in_both_halves;
  };

  Ones split(const Buffer& streams, i64 first, const Slab& slab, bool weights, Planes to) const {
    const u64* words =
        elements<u64>(streams) + (first + slab.channels.first) * words_ + slab.words.first;
    u32 ones = 0;
    const u32 both = isa_.split({words, 1, slab.depth(), weights, to.halves, to.parity, &ones});
    return {ones, both};
  }

  const Isa& isa_;
  CountConv step_;
  i64 words_;
  bool xnor_;
  Product product_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const CountConv& step) {
  if (step.shape.taps() > Product::max_taps) return scalar_backend().prepare(step);
  return std::make_unique<CountKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
