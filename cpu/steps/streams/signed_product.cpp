#include "bitspike/cpu/steps/streams/signed_product.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr u32 mask_if(bool condition) { return condition ? ~u32{0} : 0; }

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

}  // namespace

SignedProduct::SignedProduct(const Isa& isa, const Convolution& shape, i64 length,
                             bool signed_inputs)
    : Product(isa, shape, words_for(length), {1, signed_inputs ? 2 : 1, 0}),
      length_(length),
      signed_(signed_inputs) {}

u32 SignedProduct::write_tap(const Operand& weights, i64 first, i64 stride, const Slab& slab,
                             Planes to) const {
  Pending pending;
  for (i64 channel = slab.channels.first; channel < slab.channels.end(); ++channel) {
    const i64 weight = first + channel * stride;
    pending.add(weights.levels[weight], weight);
  }
  pending.encode(weights.encoder, weights.moment, slab.words, true);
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

void SignedProduct::write_pixels(const Operand& image, Numbering numbers, const Slab& slab,
                                 i64 group, Range pixels, Planes to, i64 stride) const {
  const i64 piece =
      std::min(Pending::most_streams / slab.channels.count, Pending::most_words / slab.depth());
  for (i64 at = 0; at < pixels.count; at += piece) {
    write_piece(image, numbers, slab, group,
                {pixels.first + at, std::min(piece, pixels.count - at)}, to + at * stride, stride);
  }
}

void SignedProduct::write_piece(const Operand& image, Numbering numbers, const Slab& slab,
                                i64 group, Range pixels, Planes to, i64 stride) const {
  const i64 channels = slab.channels.count;
  const i64 first = group * shape_.group_channels() + slab.channels.first;
  Pending pending;
  for (i64 pixel = pixels.first; pixel < pixels.end(); ++pixel) {
    for (i64 channel = first; channel < first + channels; ++channel) {
      pending.add(image.levels[pixel * shape_.channels + channel],
                  numbers.first + channel * numbers.by_channel + pixel * numbers.by_pixel);
    }
  }
  pending.encode(image.encoder, image.moment, slab.words, signed_);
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

}  // namespace bitspike::detail::cpu
