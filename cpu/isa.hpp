// The micro-kernels that an instruction set provides. The drivers in this folder do all the rest.
// Files built with ISA flags read these structures, so they are plain data.
#pragma once

#include <cstdint>

#include "bitspike/cpu/isa/arithmetic.hpp"
#include "bitspike/cpu/isa/expressions.hpp"
#include "bitspike/cpu/isa/gates.hpp"
#include "bitspike/cpu/isa/lines.hpp"
#include "bitspike/cpu/isa/spiking.hpp"

namespace bitspike::detail::cpu {

using i16 = std::int16_t;

/// Rows of an image times one panel of weights. Step k of row r reads `image[rows[r] + steps[k]]`
/// and the k-th vectors of `panel`, and adds to the r-th vectors of `sums`.
template <class T>
struct Tile {
  const T* image;
  const i64* rows;
  i64 row_count;
  const i64* steps;
  i64 step_count;
  const T* panel;
  T* sums;
};

/// The kernels of the bit product, for one number of neighbouring lanes that share a filter.
struct BitKernels {
  /// Subtracts the ones of the paired gate (see product.hpp), times 2^shift. The parity plane is
  /// `image_plane` on in the image, and follows the halves in the panel.
  void (*subtract_pairs)(const Tile<u32>& tile, i64 image_plane, int shift);
  /// Adds image AND panel, as integers.
  void (*add_masked)(const Tile<u32>& tile);
  /// Writes `bases[filter]` plus the lanes of each filter, for every row.
  void (*store)(const u32* sums, i64 rows, const u32* bases, i64 filters, u32* out, i64 stride);
};

/// Streams, to be split into a plane of half words and a plane of the halves' parity.
struct Split {
  const u64* words;
  i64 streams, words_each;
  bool keep_high;  ///< which half is kept
  u32 *halves, *parity;
  u32* ones;  ///< of each stream
};

/// Words `first_word` and on of several streams, one stream after another in `out`.
struct Streaming {
  const u32* levels;
  i64 streams, first_word, words;
  int bits;
  u64* out;
};

/// An input that is not zero.
struct Hit {
  i32 level, channel, row, column;
};

/// Along one axis: where in a row of counts an input finds a tap, and where that is added.
struct Reach {
  i64 tap, sum;
};

/// The reaches of input position p are `reaches[starts[p]]` up to `reaches[starts[p + 1]]`.
struct Reaches {
  const Reach* reaches;
  const i64* starts;
};

/// One look-up of cascade.hpp, in the row `rank >> shift`. An entry is a count to add, above
/// `column_bits` that give the next column. Without those, the column stays.
struct CascadeStage {
  i64 offset, columns;
  int shift, column_bits;
};
inline constexpr int max_cascade_stages = 16;

/// What the tables of 32-bit entries take. See core/steps/shared_counts.hpp.
struct LongCounts {
  const i32* counts;
  const i32* columns;  ///< in place of `Scatter::weights`, unless those are set
  /// For a spaced table: each cycle's last column of zero, repeated if it has 16 bits.
  const u32* last_zeros;
  i32 spacing, length;
  const CascadeStage* stages;
  i64 stage_count;
};

/// An input's stream in the order of the weights' numbers. See table_choice.cpp.
struct ShuffledStream {
  static constexpr int max_length = 256;
  std::uint8_t bits[max_length / 8], ones_before[max_length / 8];
};
inline constexpr int shuffled_filters = 64;

/// The stochastic sums of a block of rows. See cpu/steps/streams/row_tables.hpp.
struct RowTables {
  static constexpr int rows = 32, inputs = 4, max_length = 4096;
  const i32* levels;  ///< (depth, rows): the inputs' signed ranks
  const i32* inputs_below;
  i64 length, depth, filters;
  const i16* weights;  ///< (depth / inputs, filters, inputs): signed ranks
  i16* scratch;        ///< (filters + inputs * (length + 1), rows)
  i32* sums;           ///< (filters, rows)
};

/// Each hit adds runs of counts to the sums, or subtracts them if it is negative.
struct Scatter {
  const Hit* hits;
  i64 hit_count;
  Reaches rows, columns;
  i64 run;  ///< a multiple of `count_multiple`, as is every offset
  const i16* counts;
  i64 channel_stride, level_stride;
  /// For a table of level pairs, or a single cycle: the signed columns or levels of the weights,
  /// which `channel_stride` and the taps then apply to. For a spaced table, `level_stride` does.
  const i16* weights;
  void* sums;
  LongCounts longs = {};
};
inline constexpr int count_multiple = 8;

/// One cycle of the weights' streams: where a magnitude is more than `number`, or else where `bits`
/// meets `mask`. Those are laid out as the weights, which are then only signs.
struct Cycle {
  i16 number;
  const u16* bits;
  u16 mask;
};

/// Moves one row of scattered sums, which runs from right to left, to the output.
struct Collect {
  const void* sums;  ///< of the leftmost pixel
  i64 width, pixels, filters;
  i32* out;
  i64 stride;
  bool add;
};

struct ScatterKernels {
  void (*scatter)(const Scatter& job);
  void (*collect)(const Collect& job);
};

/// Levels that `Quantise` or `Rescale` changed or could not read.
struct Tally {
  i64 clipped, nans;
};

/// `LevelScale` for each element of a run.
struct LevelScales {
  const i32 *multiplier, *shift;
  const i64* bias;
};

inline constexpr int max_spreads = 5;
inline constexpr i64 max_softmax_rows = 256;

struct Isa {
  int lanes;  ///< of 32 bits
  /// Rough times of one step of `subtract_pairs` for one row, and of one count of `level_pairs`.
  double step_seconds, gather_seconds;

  BitKernels bits[max_spreads];    ///< by log2 of the spread, up to that of `lanes`
  u32 (*split)(const Split& job);  ///< returns the ones of low AND high
  /// `planes` holds NOT r, least significant bit first, `stride` words a plane.
  void (*compare)(const Streaming& job, const u64* planes, i64 stride);
  void (*philox)(const Streaming& job, PhiloxStream of, const u32* stream_numbers);

  ScatterKernels short_sums, long_sums, shuffled, level_pairs, cascade;
  ScatterKernels spaced[2];  ///< with columns of 16 and of 32 bits
  void (*sum_by_rows)(const RowTables& job);
  /// Adds each hit's level times a cycle to short sums of zero: by its number, and by its bits.
  void (*scatter_cycle[2])(const Scatter& job, Cycle cycle, bool dense);

  /// Panels of one and of two vectors. The sums start from `bias`, unless that is null.
  void (*multiply_reals[2])(const Tile<float>& tile, const float* bias);
  void (*store_reals)(const float* sums, i64 rows, i64 width, i64 filters, bool relu, float* out,
                      i64 stride);

  /// Strides count elements, which are `size` words each.
  void (*transpose)(const u32* in, i64 in_stride, u32* out, i64 out_stride, i64 rows, i64 columns,
                    i64 size);
  void (*activation)(const Activation& step, const float* in, float* out, i64 count);
  /// Without and with the logarithm, of `rows` that are neighbours along the inner axis, if any.
  void (*softmax[2])(const Softmax& step, const float* in, float* out, i64 rows);
  /// `in` holds levels if `scale` is null.
  Tally (*quantise)(const Quantise& step, const float* scale, const void* in, i32* out, i64 count);
  /// So many outputs of one (length, inner), with the `indices` and `weights` of the first.
  void (*resample)(const float* in, i64 inner, const i32* indices, const float* weights, i64 taps,
                   i64 outputs, float* out);
  /// One row of the output, from one sample.
  void (*pool)(const Pool& step, const void* image, int row, void* out);
  void (*max_of_wide)(const Pool& step, const void* image, int row, void* out);
  /// For int32 sums, which `out` may overwrite, and for int64 ones.
  Tally (*levels_of_sums[2])(const void* sums, LevelScales scales, bool relu, Clip clip, i32* out,
                             i64 count);
  void (*reals_of_sums[2])(const void* sums, const float* scale, const float* bias, bool relu,
                           float* out, i64 count);

  ArithmeticKernels arithmetic;
  SpikeKernels spikes;
  ExpressionKernels expressions;
  GateKernels gates;
  LineKernels lines;
};

extern const Isa avx2_isa, avx512_isa, neon_isa;

}  // namespace bitspike::detail::cpu
