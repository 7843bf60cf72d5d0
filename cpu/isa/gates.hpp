// The part of an `Isa` for the steps of core/steps/streams.hpp.
#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail::cpu {

struct Streaming;

/// Where each stream lies in the planes of a periodic sequence.
struct Windows {
  const u64* planes;  ///< as for `Isa::compare`
  i64 stride;
  const u32* starts;
  const i32* rotations;
};

/// The product takes streams a span at a time: the cycles that a lane holds.
inline constexpr int span_cycles = 32, gate_rows = 8;

/// The conditional multiplier holds a weight as lines: one for each bit of the stream, with a bit
/// for each filter of the panel, in whole bytes. A panel is (runs, steps, `run_lines`), and runs
/// overlap so that the lines of half a span always lie in one.
inline constexpr int run_lines = 64, run_advance = run_lines - span_cycles / 2;

/// One span of an input of the conditional multiplier.
struct Deposit {
  u32 ones;
  u32 used;       ///< the ones of this span and all before it
  u32 halves[2];  ///< the first line for each half of the span
  /// For each cycle, which of the 16 + 16 lines it takes. The top bit is set for none.
  std::uint8_t lines[span_cycles];
};

/// The bits of a weight that a whole input lets through: all spans before `span`, and `mask` of it.
struct Prefix {
  u32 span, mask;
};

/// Some spans of some rows times one panel, which is (spans, steps, lanes). Step k of row r reads
/// `image[rows[r] + steps[k]]`, and its next span is `image_stride` further.
struct GateTile {
  const u32* image;
  i64 image_stride;
  const i64* rows;
  i64 row_count;
  const i64* steps;
  i64 step_count;
  i64 term_steps;     ///< how many steps make a group, which under OR is one term
  i64 product_steps;  ///< the rails
  i64 group_terms;    ///< the n of OR-n
  bool conditional;   ///< the image then holds a `Deposit` for each step
  bool pairs;
  const u32* panel = nullptr;
  i64 first_span = 0, spans = 0;
  i32* sums = nullptr;  ///< a vector for each row
};

/// What follows the count of each cycle.
struct CycleAdder {
  i64 length;
  i32 scale, bound;          ///< of the counter-adder. Without one, `scale` is 0
  const u32* bias;           ///< a vector for each span, or null
  const i32* offsets;        ///< for each row
  i32 *doubled, *saturated;  ///< as the sums
  /// Unless null, takes each cycle's result in place of the sums: (rows, filters, cycles).
  i32* record;
  i64 record_stride, filters;
};

struct GateKernels {
  void (*compare_windows)(const Streaming& job, const Windows& windows);
  /// The planes are ready streams, one for each level. There are no rotations.
  void (*cut_windows)(const Streaming& job, const Windows& windows);
  /// Returns how many results had a count that was held.
  i64 (*combine_rails)(const CombineRails& step, const i32* in, const i32* offsets, i64 pixels,
                       i32* out);
  void (*logic)(u32 table, const u64* const operands[3], u64* out, i64 words);

  void (*count_streams)(const u64* words, i64 streams, i64 words_each, u32* ones);
  void (*add_terms)(const GateTile& tile);  ///< not for the conditional multiplier
  void (*add_cycles)(const GateTile& tile, const CycleAdder& adder);
  /// The image holds a `Prefix` for each step, and `before` the ones before each span of the panel.
  void (*add_prefixes)(const GateTile& tile, const u32* before);
};

}  // namespace bitspike::detail::cpu
