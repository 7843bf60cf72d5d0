#pragma once

#include <span>

#include "bitspike/cpu/steps/streams/weight_maker.hpp"

namespace bitspike::detail::cpu {

/// Whether a conditional product's ones follow from the input's, unless its rails overlap.
bool counts_exactly(const GateConv& step);

/// Where a step's weights come from: that part of a maker's, or without one `GateConv::weights`.
struct WeightOrigin {
  const WeightMaker* maker = nullptr;
  FilterPart part = {};
};

/// What the kernel of a step with generated weights holds of them.
i64 kept_bytes(const Isa& isa, const GateConv& step);

/// The kernel does not keep the origin.
std::unique_ptr<Kernel> drive(const Isa& isa, const GateConv& step, WeightOrigin origin);

/// The weights of a `GateConv`, in the forms that it needs. A panel has a filter for each lane, and
/// its steps are the rails of an adder's products, in their order. Panels count over all groups.
class GateWeights {
 public:
  GateWeights(const Isa& isa, const GateConv& step, WeightOrigin origin);

  i64 spans() const { return spans_; }
  i64 steps() const { return steps_; }
  i64 span_words() const { return steps_ * lanes_; }
  i64 group_panels() const { return ceil_div(shape_.group_filters(), lanes_); }
  i64 bytes() const { return std::max(panels_.bytes, lines_.bytes); }
  Range filters_of(i64 panel) const {
    return panel_filters(panel, group_panels(), lanes_, shape_.group_filters());
  }
  /// Where a step stands among a filter's streams, whose taps run along the rows.
  i64 stream_of(i64 step) const;

  /// (spans, steps, lanes)
  const u32* panel(i64 index) const { return part(panels_, index); }
  /// The same shape: the ones of each stream before each span.
  const u32* before(i64 index) const { return part(before_, index); }
  /// (runs, steps, `run_lines`)
  const u32* lines(i64 index) const { return part(lines_, index); }
  /// (spans, lanes), or null.
  const u32* bias(i64 index) const { return part(bias_, index); }

  /// Completes deposits whose `ones` have become those of the next span.
  void plan(std::span<Deposit> deposits) const;

 private:
  i64 panels() const { return shape_.groups * group_panels(); }
  u32* part(const Buffer& buffer, i64 panel) const;
  /// One stream of each filter of a panel, `stride` words apart.
  struct Streams {
    i64 panel, filters, step;
    const u64* first;
    i64 stride;
  };
  template <class Visit>
  void for_each_step(const Tensor<u64>& given, WeightOrigin origin, double seconds,
                     const Visit& visit) const;
  /// To a buffer of (panels, spans, `steps`, lanes).
  void put_spans(const Streams& streams, const Buffer& packed, i64 steps) const;
  Buffer pack_lines(const Tensor<u64>& given, WeightOrigin origin) const;
  Buffer count_before() const;

  const Isa& isa_;
  Convolution shape_;
  i64 lanes_, words_, spans_, steps_;
  Buffer panels_, before_, lines_, bias_;
};

}  // namespace bitspike::detail::cpu
