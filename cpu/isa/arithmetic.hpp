// The part of an `Isa` that works on whole numbers and reals, not on streams.
#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail::cpu {

template <class T>
struct Tile;

/// Some rows of elements. Strides count elements.
struct Rows {
  i64 count, columns, in_stride, out_stride;
};

/// One operand of an element-wise step.
struct Term {
  const float* values;
  i64 row_stride;
  bool moves;  ///< along a row; else the row is one value
};

/// Adds each `fold_rows` neighbouring rows into one, in the tree of a sum. The rows of the result
/// have no gaps, whatever `out_stride` says.
using Fold = void (*)(const void* in, Rows rows, void* out);
inline constexpr int fold_rows = 8, max_fold_columns = 1024;

/// Output i is the SiLU of the sum over taps t of `inputs[i + t * input_stride]` times
/// `weights[i + t * weight_stride]`.
struct Taps {
  const float *inputs, *weights;
  i64 taps, input_stride, weight_stride;
};

/// One step of the delta rule for up to `Isa::lanes` rows of a head's state.
struct DeltaStep {
  const float *query, *key, *values;
  float decay, beta, scale;
  i64 rows, keys;
  const float* state;
  float* new_state;  ///< may be `state`
  float* out;
};

/// `sparse_panels` panels of two vectors, with their sums side by side. The channels are a multiple
/// of `sparse_channels`.
struct SparseTile {
  const Tile<float>& tile;
  const float* bias;
  i64 panel_stride;
  const u32* marks;
};
inline constexpr int sparse_panels = 4, sparse_channels = 64;

/// Copies inputs, less `zero`, to where the tiles read them.
using Stage = void (*)(const void* in, Rows rows, i32 zero, void* out);

/// Products one at a time, into registers of `bits` bits. Returns how many overflowed.
struct LimitedProducts {
  const Tile<u32>& tile;  ///< with one vector for each step
  i64 filters;
  i32 bits;
  bool wraps, lanewise;
  void* sums;
};

/// The arguments of `int8_of_sum`, from a panel's first filter on.
struct Requantise {
  const i32 *multiplier, *bias;
  i32 shift, zero;
};

/// For sums of one width.
struct SumKernels {
  i64 (*multiply_limited)(const LimitedProducts& job);
  void (*store[2])(const void* sums, Rows rows, void* out);  ///< as int32, and as int64
  void (*store_int8)(const void* sums, Rows rows, Requantise by, std::int8_t* out);
};

struct ArithmeticKernels {
  void (*combine)(Operator op, Term a, Term b, i64 rows, i64 columns, float* out);
  void (*transpose_bytes)(const void* in, Rows rows, void* out);

  Fold fold[3];  ///< by `Sum::Of`
  Fold fold_totals;

  void (*causal_conv)(const Taps& job, float* out, i64 count);
  void (*gated_delta)(const DeltaStep& job);

  /// A panel of one vector, in which each lane has its own input.
  void (*multiply_lanes)(const Tile<float>& tile, const float* bias);
  /// Sets a bit for each input that is not +0. Returns how many of a filter's products have one.
  i64 (*mark_inputs)(const Tile<float>& tile, i64 image_size, u32* marks);
  void (*multiply_marked)(const SparseTile& job);
  double sparse_density;  ///< up to this share of marked products, skipping the others pays

  Stage stage[2][2];  ///< from int32 or int8, to int32 or int16
  /// By whether each lane has its own int32 input, and else all share a pair of int16; then for
  /// panels of one and of two vectors.
  void (*multiply_integers[2][2])(const Tile<u32>& tile, const u32* start);
  /// Adds sums to totals. If `split`, each total has a low vector and a high one, 256 times it.
  void (*widen)(const u32* sums, bool split, i64* totals, i64 count);
  SumKernels sums[2];  ///< int32, and int64
};

}  // namespace bitspike::detail::cpu
