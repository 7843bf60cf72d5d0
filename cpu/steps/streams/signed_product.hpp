// Signed stochastic sums in one product. With x' and w' the streams of the magnitudes, inverted
// where negative, and s the input's sign, each product is
//
//   |x' AND w'| - s |x| [w < 0] - [x < 0] |w'|
#pragma once

#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/steps/streams/product.hpp"

namespace bitspike::detail::cpu {

/// The terms are the input's own share, then the second part above for each channel, and then
/// the third if inputs have signs.
class SignedProduct : public Product {
 public:
  /// Levels, and what makes their streams.
  struct Operand {
    const i32* levels;
    const Encoder& encoder;
    Moment moment;
  };
  /// An input's stream has the number `first + channel * by_channel + pixel * by_pixel`.
  struct Numbering {
    i64 first, by_channel, by_pixel;
  };

  SignedProduct(const Isa& isa, const Convolution& shape, i64 length, bool signed_inputs);

  /// As `Weights`. A channel's level, and the number of its stream, is `first + channel * stride`.
  u32 write_tap(const Operand& weights, i64 first, i64 stride, const Slab& slab, Planes to) const;
  /// As `Inputs`, of one image.
  void write_pixels(const Operand& image, Numbering numbers, const Slab& slab, i64 group,
                    Range pixels, Planes to, i64 stride) const;

 private:
  void write_piece(const Operand& image, Numbering numbers, const Slab& slab, i64 group,
                   Range pixels, Planes to, i64 stride) const;

  i64 length_;
  bool signed_;
};

}  // namespace bitspike::detail::cpu
