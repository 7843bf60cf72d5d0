// The weights of a `GateConv`, transposed. What one bit of an input lets through to all the taps
// and filters that it meets is then a few vectors, its lines.
#pragma once

#include "bitspike/cpu/steps/streams/gate_weights.hpp"

namespace bitspike::detail::cpu {

/// A group's table is cut into strips, each of some taps of some units. A unit is the filters whose
/// sums fill a vector: a panel, or a pair of them where each cycle is counted, in 16 bits. A strip
/// has a line of zeros, and a line for each cycle of each stream, which is a rail of a channel.
class LineLayout {
 public:
  LineLayout(const Isa& isa, const GateConv& step);

  bool paired() const { return paired_; }
  i64 unit_filters() const { return paired_ ? 2 * lanes_ : lanes_; }
  i64 units() const { return ceil_div(shape_.group_filters(), unit_filters()); }
  /// A band is as many units as fill a line. It has strips of its own, so threads can divide bands.
  i64 bands() const { return ceil_div(units(), line_units()); }
  Range units_of(Range bands) const;
  Range strips_of(Range bands) const;
  i64 strips() const { return strips_of({0, bands()}).count; }
  /// What the strip's bits are. An offset is that of the unit's vector among all of the group.
  std::vector<LineTarget> targets(i64 strip) const;
  /// About how many input pixels of a sample meet the strip.
  i64 visits(i64 strip) const;

  i64 line_bytes() const { return 4 * lanes_; }
  /// A list's lines lie on few pages: those of a stream together, or else those of a cycle.
  i64 stream_bytes() const { return (paired_ ? 1 : cycles_) * line_bytes(); }
  i64 cycle_bytes() const { return (paired_ ? streams_ : 1) * line_bytes(); }
  /// The line of a stream's first cycle. Streams count as the steps of a tap.
  i64 first_line(i64 stream) const {
    const i64 place = complemented_ ? stream % 2 * (streams_ / 2) + stream / 2 : stream;
    return line_bytes() + place * stream_bytes();
  }
  i64 strip_bytes() const { return (1 + streams_ * cycles_) * line_bytes(); }
  i64 bytes() const { return shape_.groups * strips() * strip_bytes(); }

 private:
  i64 line_units() const { return paired_ ? line_panels / 2 : line_panels; }
  /// Under a stride, an input meets only the taps of one phase.
  i64 phase_of(i64 tap) const;

  Convolution shape_;
  bool paired_, complemented_;
  i64 lanes_, streams_, cycles_;
  std::vector<i32> taps_;  ///< by phase
};

/// The tables of all groups.
Buffer make_line_table(const Isa& isa, const GateConv& step, WeightOrigin origin,
                       const LineLayout& layout);

}  // namespace bitspike::detail::cpu
