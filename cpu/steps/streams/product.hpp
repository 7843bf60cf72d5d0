// The driver of the binary product, which CountConv and `SignedProduct` share.
//
// The two halves of a 64-bit word need only one count between them. Bit by bit,
//
//   x1 w1 + x2 w2 = (x1 AND x2) + (w1 OR w2) - g,   g = x1 XOR w2 ? NOT (x1 XOR x2) : w1 XOR w2
//
// and only g depends on both operands. So each operand is held as a plane of halves (x1, or w2)
// and a plane of parities. What depends on one operand alone, here and for signs and XNOR, is an
// integer "term": the product adds input term AND weight term, of which one is a mask.
#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// A piece of the sum that is small enough for the caches: some words of some of a group's
/// channels, at every tap. Several channels come only with whole streams.
struct Slab {
  Range channels, words;
  i64 depth() const { return channels.count * words.count; }
  /// Of each of its streams.
  i64 cycles(i64 length) const { return std::min(64 * words.end(), length) - 64 * words.first; }
};

/// Where one pixel of the input, or one tap of a filter, goes.
struct Planes {
  u32 *halves, *parity, *terms;
  Planes operator+(i64 offset) const { return {halves + offset, parity + offset, terms + offset}; }
};

class Product {
 public:
  /// What a step's own terms need, and the power of two that multiplies the count.
  struct Form {
    int slab_terms, channel_terms, shift;
  };

  /// Writes `count` pixels, from `pixel` on, each `stride` after the last.
  using Inputs = std::function<void(const Slab& slab, i64 group, i64 sample, i64 pixel, i64 count,
                                    Planes to, i64 stride)>;
  /// Writes one tap of a filter, and returns what to add to each of the filter's sums.
  using Weights = std::function<u32(const Slab& slab, i64 filter, i64 tap, Planes to)>;

  Product(const Isa& isa, const Convolution& shape, i64 words, Form form);

  /// All weights in the order of use, for `run`.
  Buffer pack(const Weights& weights) const;

  /// Sums of type i64, or i32 modulo 2^32. Weights that are not packed yet are packed piecemeal.
  template <class Sum>
  Buffer run(i64 samples, const Inputs& inputs, const std::variant<Buffer, Weights>& weights) const;

  Cost cost() const;

  /// Of a slab.
  static constexpr i64 max_depth = 128;

  /// With more, the sum of one slab might not fit 32 bits, which matters for i64.
  static constexpr i64 max_taps = i64{1} << 20;

 protected:
  const Isa& isa_;
  Convolution shape_;

 private:
  /// The padded sizes of a slab's planes and terms, for one pixel or tap.
  struct Sizes {
    i64 plane, terms;
    i64 total() const { return 2 * plane + terms; }
  };
  struct Task {
    Block block;
    i64 group;
    Range panels;
    std::function<std::optional<i64>()> next_slab;
  };

  i64 slab_count() const { return channel_parts_ * word_parts_; }
  Slab slab(i64 index) const;
  Sizes sizes(const Slab& slab) const;
  int choose_spread() const;
  i64 panel_filters() const { return isa_.lanes / spread_; }
  i64 group_panels() const { return ceil_div(shape_.group_filters(), panel_filters()); }
  Range filters_of(i64 group, i64 panel) const;
  i64 panel_words() const;
  i64 panel_offset(i64 slab, i64 group, i64 panel) const;

  void pack_panel(const Weights& weights, const Slab& slab, Range filters, u32* panel) const;
  void stage(const Inputs& inputs, const Slab& slab, i64 group, const Frame& frame) const;
  void multiply(const Task& task, const Inputs& inputs,
                const std::variant<Buffer, Weights>& weights, u32* out) const;

  i64 words_;
  Form form_;
  i64 word_parts_, channel_parts_;
  int spread_;  ///< how many neighbouring lanes share a filter, each with other words
};

}  // namespace bitspike::detail::cpu
