#pragma once

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/cpu/steps/streams/encoder.hpp"

namespace bitspike::detail::cpu {

/// Makes what `GateConv::weights` would, for some filters, from `GateConv::generated`.
class WeightMaker {
 public:
  /// Without an instruction set it goes bit by bit, as the specification.
  WeightMaker(const Isa* isa, const GateConv& step);

  /// How many of a filter's weights to make at a time.
  i64 piece() const { return piece_; }
  /// Writes (`filters`, `weights`, rails, words), with the filters `stride` apart, and uses the
  /// room of one more. The weights are a piece in the order of their levels. Here and in a part,
  /// both rails of a filter go together.
  void write(Range filters, Range weights, u64* out, i64 stride) const;

  Tensor<u64> streams(FilterPart part) const;
  /// Where a filter of the part's own step is in the whole one.
  i64 filter_of(FilterPart part, i64 filter) const {
    return filter / part.count * shape_.group_filters() + part.first + filter % part.count;
  }

  double stream_seconds() const;

 private:
  void encode(const u32* levels, const u32* starts, const i32* rotations, i64 count,
              u64* out) const;
  template <int own_rails, int rails>
  void write_filters(Range filters, Range weights, u64* out, i64 stride) const;

  Convolution shape_;
  GeneratedWeights weights_;
  int rails_;
  bool complemented_;
  i64 words_, piece_;
  std::optional<WindowEncoder> encoder_;
  std::vector<u64> all_cycles_;
};

}  // namespace bitspike::detail::cpu
