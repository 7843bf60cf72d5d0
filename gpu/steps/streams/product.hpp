// The one hot kernel: a convolution as a matrix product whose rows are gathered on the fly.
//
// A *quad* is 16 bytes. A *run* is what one group of one input pixel, or one tap of one filter,
// adds to a sum: quads of bits, which are ANDed and counted, and then quads of signed bytes, which
// are multiplied. A *row* is one output pixel of one sample. A *stage* is a few quads of one tap.
#pragma once

#include "bitspike/gpu/driver/queue.hpp"
#include "bitspike/gpu/tiers.hpp"

namespace bitspike::detail::gpu {

inline constexpr int quad_bytes = 16;

/// Where a filter lies among a tile's lines on tensor cores. Filters are dealt to each two blocks
/// of 8 in pairs, so that a thread ends with four neighbours.
constexpr i64 fragment_line(i64 filter) {
  return filter / 16 * 16 + filter / 2 % 2 * 8 + filter % 16 / 4 * 2 + filter % 2;
}

struct RunLayout {
  i64 bit_quads, byte_quads;

  i64 bytes() const { return quad_bytes * (bit_quads + byte_quads); }
};

/// (count, rows, filters) of int32, which add up to the sums. A slice covers at most 2^30 bits.
struct Slices {
  /// Modulo 2^32.
  Buffer total(Context& context, DeviceQueue& queue) const;

  Buffer sums;
  u32 count;
};

/// A device, and the tier that it computes products with.
struct Target {
  Context& context;
  const Tier& tier;

  /// A rough time for so many bit-MACs, bitwise instructions, or bytes to read.
  double product_seconds(double bit_macs) const;
  double bitwise_seconds(double instructions) const;
  double memory_seconds(double bytes) const;
};

class Product {
 public:
  /// With the tier's tiling that suits the shape.
  Product(const Target& target, const Convolution& shape, RunLayout run);
  Product(const Target& target, const Convolution& shape, RunLayout run, const Tiling& tiling);

  /// `inputs` is (samples, pixels, groups) of runs, and `weights` is (filters, taps) of runs.
  Slices run(DeviceQueue& queue, const Buffer& inputs, const Buffer& weights, i64 samples,
             i32 factor = 1) const;

  /// Includes the runs of the inputs, and the work on the tiles' padding.
  Cost cost() const;

 private:
  i64 stages(i64 quads) const { return ceil_div(quads, tiling_.stage_quads) * shape_.taps(); }
  i64 stages() const { return stages(run_.bit_quads) + stages(run_.byte_quads); }
  i64 max_slice_stages() const { return (i64{1} << 23) / tiling_.stage_quads; }

  Target target_;
  Convolution shape_;
  RunLayout run_;
  Tiling tiling_;
  const Function& function_;
};

}  // namespace bitspike::detail::gpu
