// The product of two computed values.
#pragma once

#include "bitspike/core/steps/numbers.hpp"
#include "bitspike/core/steps/source.hpp"

namespace bitspike::detail {

/// (matrices, rows, depth) and (matrices, depth, columns) -> (matrices, rows, columns).
struct MatMul {
  /// Each result is `finish_sum` of one chain of fused multiply-adds from +0, along the depth.
  struct OfReals {};
  /// Levels -> the sums of `IntConv`, where the second operand stands for its weights.
  struct OfLevels {
    i32 top;    ///< no level has a larger magnitude; at most 32767
    bool wide;  ///< the sums are int64
    std::optional<IntConv::Accumulator> accumulator = {};
  };
  /// Levels -> the int32 sums of `StochasticConv`, where depth * length < 2^31. A stream's number
  /// is its flat index in its operand, and both are those of the row's sample and step.
  struct OfStreams {
    Source first, second;
    bool shortcuts = true;
  };
  i64 matrices, rows, depth, columns;
  std::variant<OfReals, OfLevels, OfStreams> of = {};

  i64 first_elements() const { return matrices * rows * depth; }
  i64 second_elements() const { return matrices * depth * columns; }
  i64 outputs() const { return matrices * rows * columns; }
  i64 output_bytes() const {
    const auto* levels = std::get_if<OfLevels>(&of);
    return (levels != nullptr && levels->wide ? 8 : 4) * outputs();
  }
};

/// The exact shortcut for two shared generators: the ones of a product, by the first operand's
/// level and then the second's. A row has a spare entry, since gathers read past one. None if the
/// step cannot have it, or is too small to pay for it.
std::optional<Tensor<std::int16_t>> counts_by_levels(const MatMul& step);

}  // namespace bitspike::detail
