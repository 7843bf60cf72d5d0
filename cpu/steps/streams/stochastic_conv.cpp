// Signed stochastic sums in one product. With x' and w' the streams of the magnitudes, inverted
// where negative, and s the input's sign, each product is
//
//   |x' AND w'| - s |x| [w < 0] - [x < 0] |w'|

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/steps/streams/product.hpp"
#include "bitspike/cpu/steps/streams/table_choice.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr u32 mask_if(bool condition) { return condition ? ~u32{0} : 0; }

Product product_for(const Isa& isa, const StochasticConv& step) {
  return {isa, step.shape, step.input_source.words(), {1, step.signed_inputs ? 2 : 1, 0}};
}

/// Signed levels on their way to being streams. There is room for the channels of a slab.
struct Pending {
  static constexpr i64 most_streams = 256;
  static constexpr i64 most_words = 1024;

  void add(i32 level, i64 number) {
    levels[count] = level;
    magnitudes[count] = std::abs(level);
    numbers[count++] = number;
  }

  void encode(const Encoder& encoder, Moment moment, Range range, bool any_negative) {
    encoder.encode(magnitudes, numbers, count, moment, range, words);
    for (i64 i = 0; any_negative && i < count; ++i) {
      if (levels[i] < 0) encoder.complement(range, words + i * range.count);
    }
  }

  i64 count = 0;
  i32 levels[most_streams];
  u32 magnitudes[most_streams], numbers[most_streams], ones[most_streams];
  alignas(64) u64 words[most_words];
};
static_assert(Product::max_depth <= Pending::most_streams);

/// The terms are the input's own share, then the second part above for each channel, and then
/// the third if inputs have signs.
class StochasticKernel final : public Kernel {
 public:
  StochasticKernel(const Isa& isa, const StochasticConv& step)
      : isa_(isa),
        shape_(step.shape),
        length_(step.input_source.length),
        signed_(step.signed_inputs),
        encoder_(isa, step.input_source),
        product_(product_for(isa, step)) {
    const Encoder encoder(isa, step.weight_source);
    weights_ = product_.pack([&](const Slab& slab, i64 filter, i64 tap, Planes to) {
      return write_tap(step.weights, encoder, slab, filter * shape_.fan_in() + tap, to);
    });
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const auto inputs = [&](const Slab& slab, i64 group, i64 sample, i64 pixel, i64 count,
                            Planes to, i64 stride) {
      const i64 piece =
          std::min(Pending::most_streams / slab.channels.count, Pending::most_words / slab.depth());
      for (i64 at = 0; at < count; at += piece) {
        write_pixels(batch, slab, group, sample, {pixel + at, std::min(piece, count - at)},
                     to + at * stride, stride);
      }
    };
    return product_.run<i32>(batch.samples, inputs, weights_);
  }

  Cost cost() const override {
    Cost cost = product_.cost();
    cost.sample_seconds += encoder_.stream_seconds() * static_cast<double>(shape_.inputs());
    return cost;
  }

 private:
  u32 write_tap(const Tensor<i32>& weights, const Encoder& encoder, const Slab& slab,
                i64 first_weight, Planes to) const {
    Pending pending;
    for (i64 channel = slab.channels.first; channel < slab.channels.end(); ++channel) {
      const i64 weight = first_weight + channel * shape_.taps();
      pending.add(weights[weight], weight);
    }
    pending.encode(encoder, {}, slab.words, true);
    const i64 channels = slab.channels.count;
    u32 own = 0 - isa_.split({pending.words, channels, slab.words.count, true, to.halves, to.parity,
                              pending.ones});
    to.terms[0] = mask_if(true);
    for (i64 i = 0; i < channels; ++i) {
      own += pending.ones[i];
      to.terms[1 + i] = mask_if(pending.levels[i] < 0);
      if (signed_) to.terms[1 + channels + i] = 0 - pending.ones[i];
    }
    return own;
  }

  void write_pixels(const Batch& batch, const Slab& slab, i64 group, i64 sample, Range pixels,
                    Planes to, i64 stride) const {
    const i32* image = elements<i32>(batch.operands[0]) + sample * shape_.inputs();
    const i64 channels = slab.channels.count;
    const i64 first = group * shape_.group_channels() + slab.channels.first;
    Pending pending;
    for (i64 pixel = pixels.first; pixel < pixels.end(); ++pixel) {
      for (i64 channel = first; channel < first + channels; ++channel) {
        pending.add(image[pixel * shape_.channels + channel],
                    channel * shape_.input_pixels() + pixel);
      }
    }
    pending.encode(encoder_, moment_of(batch, sample), slab.words, signed_);
    const auto cycles = static_cast<u32>(slab.cycles(length_));
    for (i64 pixel = 0; pixel < pixels.count; ++pixel, to = to + stride) {
      to.terms[0] = isa_.split({pending.words + pixel * slab.depth(), channels, slab.words.count,
                                false, to.halves, to.parity, pending.ones});
      for (i64 i = 0; i < channels; ++i) {
        const u32 negative = mask_if(pending.levels[pixel * channels + i] < 0);
        to.terms[1 + i] = (cycles & negative) - pending.ones[i];
        if (signed_) to.terms[1 + channels + i] = negative;
      }
    }
  }

  const Isa& isa_;
  Convolution shape_;
  i64 length_;
  bool signed_;
  Encoder encoder_;
  Product product_;
  Buffer weights_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const StochasticConv& step) {
  if (step.shortcuts) {
    auto kernel = drive_by_table(isa, step, product_for(isa, step).cost().sample_seconds);
    if (kernel) return kernel;
  }
  return std::make_unique<StochasticKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
